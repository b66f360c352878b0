"""The C scanner, or None in an install without a compiler."""

try:
    from . import _scan as native
except ImportError:
    native = None  # type: ignore[assignment]

__all__ = ["native"]
