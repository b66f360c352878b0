"""Imports Beam without the libraries that no job of ours uses. They can still be loaded later."""

import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

_OPTIONAL = ("pandas", "bson", "apache_beam.io.gcp.bigquery")
"""Beam does without these if they are not installed."""
_DEFERRED = {
    "asyncio": [],
    "beartype.door": ["is_subhint"],
    "beartype.roar": [],
    "cryptography.fernet": ["Fernet"],
    "fastavro": ["parse_schema", "schemaless_reader", "schemaless_writer"],
    "fastavro.read": ["block_reader"],
    "fastavro.write": ["Writer"],
    "grpc.aio": [],
    "httplib2": [],
    "yaml": [],
}
"""Beam imports these, and some of their functions, long before it needs them."""


class _Deferred(ModuleType):
    """Stands for a module, which is imported when it is first used."""

    def __init__(self, name: str, functions: list[str]) -> None:
        super().__init__(name)
        self._functions = functions

    def __getattr__(self, name: str) -> Any:
        if name == "__path__" and "." in self.__name__:  # `from … import` asks whether it is a package
            raise AttributeError(name)
        if name == "BeartypeDoorException":  # Beam only catches it, around `is_subhint`
            return Exception
        if name in self._functions:
            return lambda *arguments, **named: self._real(name)(*arguments, **named)
        return self._real(name)

    def _real(self, name: str) -> Any:
        _forget_stand_ins()
        return getattr(import_module(self.__name__), name)


def import_lean_beam() -> None:
    hidden = [name for name in _OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    for name, functions in _DEFERRED.items():
        sys.modules.setdefault(name, _Deferred(name, functions))
    with suppress(ImportError):  # a Beam that needs a hidden one is imported whole by whatever comes next
        import apache_beam  # noqa: F401
    for name in hidden:
        del sys.modules[name]
    _forget_stand_ins()


def _forget_stand_ins() -> None:
    for name in _DEFERRED:
        if isinstance(sys.modules.get(name), _Deferred):
            del sys.modules[name]
