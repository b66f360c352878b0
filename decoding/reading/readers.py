"""Finds the code that reads a format."""

from functools import cache
from importlib import import_module
from typing import Any

from ..core.registry import Format


@cache
def reader(kind: Format) -> Any:
    """Return a format's subclass of `base.Reader`. Loaded on demand, so that no format slows the start of another."""
    return import_module(f"..formats.{kind.module}", __package__).FormatReader
