"""Caches for arguments that `lru_cache` alone would keep too much of, or cannot hash."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_ENTRIES = 1 << 14
_LONGEST_KEY = 500  # characters or bytes; with _ENTRIES, this holds a cache to some megabytes


def cache_if_short(function: Function) -> Function:
    """Remember the recent results whose first argument, a text or bytes, is short."""
    remembering = lru_cache(_ENTRIES)(function)

    @wraps(function)
    def choose(text: str | bytes, *rest: Any) -> Any:
        if len(text) <= _LONGEST_KEY:
            return remembering(text, *rest)
        return function(text, *rest)

    return cast(Function, choose)


def cache_by_identity(function: Function) -> Function:
    """Remember a few recent results, for arguments that never change and are themselves cached."""
    remembering = lru_cache(16)(lambda same: function(*same.values))

    @wraps(function)
    def recall(*arguments: Any) -> Any:
        return remembering(_Same(tuple(map(id, arguments)), arguments))

    return cast(Function, recall)


@dataclass(frozen=True)
class _Same:
    identities: tuple[int, ...]
    values: tuple[Any, ...] = field(compare=False)
    """Held, so that no other object can take their identities."""
