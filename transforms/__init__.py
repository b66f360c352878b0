"""The Beam transforms. These are all the public names; the modules behind them may move."""

from ..decoding.core.results import DeadLetter
from .files import NormalizeFiles
from .normalize import Normalize
from .payloads import DetectEncoding, PercentDecode, StripBom, Transcode
from .read import ReadAllNormalized, ReadNormalized
from .rows import Normalized, Payload, Record
from .write import WriteNormalized

__all__ = [
    "DeadLetter",
    "DetectEncoding",
    "Normalize",
    "NormalizeFiles",
    "Normalized",
    "Payload",
    "PercentDecode",
    "ReadAllNormalized",
    "ReadNormalized",
    "Record",
    "StripBom",
    "Transcode",
    "WriteNormalized",
]
