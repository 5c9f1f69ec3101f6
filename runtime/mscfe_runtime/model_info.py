"""What a model file says about itself: its input sizes, its thresholds and its measured error rates."""

import json
from dataclasses import asdict, dataclass
from typing import Self

from mscfe_runtime.errors import ModelError
from mscfe_runtime.prepare import Size

METADATA_KEY = "mscfe"
FORMAT_VERSION = 3
SPLICED_LEVEL = 128
"""Heat-map values from here up mean spliced."""
LOWEST_THRESHOLD = 0.5
"""A score of this much needs at least one spliced pixel."""


@dataclass(frozen=True)
class Calibration:
    """A threshold, the untouched photos on which it was set, and how many of them reach it."""

    threshold: float
    photos: int
    false_alarms: int

    def __post_init__(self) -> None:
        if not (LOWEST_THRESHOLD <= self.threshold <= 1 and 0 <= self.false_alarms <= self.photos > 0):
            raise ValueError(f"impossible {self}")


@dataclass(frozen=True)
class Measurement:
    """Verdicts of the standard pass, at its calibrated threshold, on a labelled set."""

    dataset: str
    splices: int
    detected: int
    untouched: int
    false_alarms: int


@dataclass(frozen=True)
class ModelInfo:
    buckets: tuple[Size, ...]
    standard: Calibration | None = None
    thorough: Calibration | None = None
    measurements: tuple[Measurement, ...] = ()
    known_answer: tuple[float, ...] = ()
    """What PyTorch makes of the picture in `known_answer.py`."""
    close_look: bool = False
    """Whether findings get a second look. Thresholds hold for one way only, so the model file decides."""
    overviews: tuple[Size, ...] = ()
    """For each bucket, the size at which the picture is also seen; or none at all."""

    def __post_init__(self) -> None:
        if not self.buckets or min(map(min, self.input_sizes)) < 1:
            raise ValueError("a model needs input sizes")
        if len(self.overviews) not in (0, len(self.buckets)):
            raise ValueError("each bucket needs an overview, or none")

    @property
    def input_sizes(self) -> tuple[Size, ...]:
        return self.buckets + self.overviews

    def threshold(self, thorough: bool = False) -> float:
        """An uncalibrated thorough pass takes the standard threshold."""
        calibration = (self.thorough if thorough else None) or self.standard
        return calibration.threshold if calibration else LOWEST_THRESHOLD

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | None) -> Self:
        if text is None:
            raise ModelError("it has no MSCFE metadata; make it with mscfe-train or mscfe-export")
        try:
            fields = json.loads(text)
            if fields["format"] not in range(1, FORMAT_VERSION + 1):
                raise ModelError(f"it has format {fields['format']}, which needs a newer MSCFE")
            return cls(
                buckets=_sizes(fields["buckets"]),
                standard=fields["standard"] and Calibration(**fields["standard"]),
                thorough=fields["thorough"] and Calibration(**fields["thorough"]),
                measurements=tuple(Measurement(**measured) for measured in fields["measurements"]),
                known_answer=tuple(map(float, fields["known_answer"])),
                close_look=fields["format"] > 1 and bool(fields["close_look"]),
                overviews=_sizes(fields["overviews"]) if fields["format"] > 2 else (),
            )
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"its MSCFE metadata is damaged: {error!r}") from error


def _sizes(pairs: list[list[int]]) -> tuple[Size, ...]:
    return tuple((int(width), int(height)) for width, height in pairs)
