"""A cache whose memory does not grow with the length of users' records."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_ENTRIES = 4096
_LONGEST_KEY = 500


def cache_if_short(function: Function) -> Function:
    """Remember the recent results whose first argument, a text or bytes, is short."""
    remembering = lru_cache(_ENTRIES)(function)

    @wraps(function)
    def choose(text: str | bytes, *rest: Any) -> Any:
        return (remembering if len(text) <= _LONGEST_KEY else function)(text, *rest)

    return cast(Function, choose)
