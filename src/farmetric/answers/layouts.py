"""Answers as one table, or as plain data a row, for a program to read."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from farmetric.wording import free_name

if TYPE_CHECKING:
    from farmetric.answers.explanation import Explanation


def explanation_frame(
    why: "Explanation", carried: pd.DataFrame, contributions: bool
) -> pd.DataFrame:
    """What release 0.1 wrote keeps its place."""
    added = [name for name in why.summary if name == "label"]
    parts = [why.summary.drop(columns=added), why.shares.add_prefix("share_")]
    if contributions:
        parts += [why.summary[added], why.baseline, why.contributions.add_prefix("contribution_")]
    frame = pd.concat(parts, axis=1)
    for name in carried:
        frame[free_name(name, frame.columns)] = carried[name].array
    return frame


def explanation_items(
    why: "Explanation", carried: pd.DataFrame, contributions: bool
) -> Iterator[dict[str, Any]]:
    """One row's explanation at a time."""
    neighbours = records(why.neighbors.drop(columns="query"))
    count = len(why.neighbors) // len(why.summary)
    frames = {"shares": why.shares, "values": why.values, "carried": carried}
    summary = why.summary.assign(baseline=why.baseline) if contributions else why.summary
    frames |= {"contributions": why.contributions} if contributions else {}
    streams = {key: records(frame) for key, frame in frames.items() if frame.shape[1]}
    for item in records(summary):
        parts = {key: next(stream) for key, stream in streams.items()}
        yield item | parts | {"neighbors": [next(neighbours) for _ in range(count)]}


def records(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    names = list(frame.columns)
    return (dict(zip(names, row, strict=True)) for row in frame.itertuples(index=False, name=None))
