"""Where dead letters go: to a Beam error handler, or to a step of the user's. If to neither, the user is warned."""

import logging
from typing import Any, Self

import apache_beam as beam
from apache_beam.pipeline import PipelineVisitor
from apache_beam.transforms.error_handling import ErrorHandler

from .rows import Normalized

_LOG = logging.getLogger("utf8_beam")


class Rejecting(beam.PTransform):
    """A transform that may turn some of its input into dead letters."""

    _handler: Any = None

    def with_error_handler(self, handler: ErrorHandler | None) -> Self:
        """Send the DeadLetter rows to a Beam ErrorHandler. The transform then gives just its PCollection of records.

        Args:
            handler: None changes nothing.

        Example:
            >>> with ErrorHandler(beam.io.WriteToParquet("rejected")) as errors:
            ...     records = payloads | Normalize().with_error_handler(errors)
        """
        self._handler = handler
        return self

    def _routed(self, result: Normalized) -> Any:
        """Return what `expand` should."""
        if self._handler is None:
            _UnconsumedWarning(self.label, result.dead_letters).add_error_pcollection(result.dead_letters)
            return result
        self._handler.add_error_pcollection(result.dead_letters)
        return result.records


class _UnconsumedWarning(ErrorHandler):
    """Warns if no step consumes the dead letters.

    It is an ErrorHandler because Beam calls their `verify_closed` just before the run, when the graph is whole.
    """

    def __init__(self, step: str, letters: Any) -> None:
        super().__init__(consumer=None)
        self._step = step
        self._letters = letters
        self._has_looked = False

    def verify_closed(self) -> None:
        if self._has_looked:
            return
        self._has_looked = True
        inputs = _Inputs()
        self._letters.pipeline.visit(inputs)
        if self._letters not in inputs.consumed:
            _LOG.warning(
                "Nothing consumes the dead letters of %s, so input that cannot be decoded will be dropped. "
                "Write its .dead_letters somewhere, or use with_error_handler().",
                self._step,
            )


class _Inputs(PipelineVisitor):
    """Collects every PCollection that some step consumes."""

    def __init__(self) -> None:
        self.consumed: set[Any] = set()

    def visit_transform(self, step: Any) -> None:
        self.consumed.update(step.inputs, (side.pvalue for side in step.side_inputs))
