"""Define what the explorer and its fitting process send each other."""

from dataclasses import dataclass
from pathlib import Path

from farmetric.workflows.fitting.predictor import PredictorJob


@dataclass(frozen=True)
class FitRequest:
    """The process runs the ``job``, and writes the ``model`` to this path."""

    job: PredictorJob
    model: Path


@dataclass(frozen=True)
class Progress:
    """A fit has reached a ``stage``, which adds this ``share`` of one fit."""

    stage: str
    share: float


@dataclass(frozen=True)
class Note:
    """The job has a note or a warning. Its message keeps the options that it mentions."""

    message: str


@dataclass(frozen=True)
class Failure:
    """The job has failed, for this reason."""

    message: str


Event = Progress | Note | Failure
