"""From bytes to text, in plain Python: nothing here imports Beam. These are its public names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .reading.text_file import UncertainReading, UndecodableRecord, open_text

__all__ = ["UncertainReading", "UndecodableRecord", "open_text"]


def __getattr__(name: str) -> object:
    """Load them on demand, so that `utf8-beam --help` need not wait for numpy and Arrow."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".reading.text_file", __name__), name)
