"""Arrow's compute functions, without `pyarrow.compute`.

That module, which methods such as `Array.take` import, spends 35 ms on docstrings while every worker waits for the GIL.
"""

from typing import Any

from pyarrow._compute import JoinOptions, MatchSubstringOptions, ReplaceSubstringOptions, TrimOptions, call_function

__all__ = ["JoinOptions", "MatchSubstringOptions", "ReplaceSubstringOptions", "TrimOptions", "joined", "kernel"]


def kernel(name: str, *arguments: Any, options: object = None) -> Any:
    return call_function(name, list(arguments), options)


def joined(*parts: Any, separator: Any, options: object = None) -> Any:
    """Join each row's parts, which are arrays or scalars."""
    return kernel("binary_join_element_wise", *parts, separator, options=options)
