"""The jobs, and the command line that starts them. `run` is that command as a function."""

from .function import RunFailed, run

__all__ = ["RunFailed", "run"]
