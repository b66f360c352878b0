"""Matches a regex against many values at once."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..arrays import from_mask


def matching(values: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Mark the values in which RE2 finds `pattern`. Against binary values, it matches bytes."""
    import pyarrow.compute as pc  # loaded late: it is slow to import, and most files never need it

    found = pc.match_substring_regex(values, pattern)
    return from_mask(pc.and_kleene(found, values.is_valid()) if values.null_count else found)
