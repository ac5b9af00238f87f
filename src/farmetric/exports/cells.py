"""What SQL and ONNX share: which columns they can read, how text is looked up, and the splits."""

import numpy as np
import pandas as pd

from farmetric.arrays import Array
from farmetric.errors import InputError
from farmetric.model.compact import Compact
from farmetric.model.features import Feature
from farmetric.model.forest import Forest
from farmetric.notes import warn
from farmetric.tables import Encoding
from farmetric.tables.embedded import Texts, Vectors
from farmetric.tables.reader import Column
from farmetric.tables.sentences import Sentences
from farmetric.tables.written.guess import BOOLEANS
from farmetric.wording import quote, quoted

# What the formula for the days since March of the year 0 gives for 1970-01-01.
EPOCH_DAYS = 719_469


def check_columns(encoding: Encoding, language: str) -> None:
    for encoder in (each for each in encoding.encoders if isinstance(each, Vectors)):
        name, what = encoding.names[encoding.sources.searchsorted(encoder.source)], "vectors"
        if isinstance(encoder, Texts):
            what = "free text" + " for a sentence model" * isinstance(encoder.reader, Sentences)
        raise InputError(
            f"Column {quote(name)} holds {what}, which {language} cannot read. Export to a .farm "
            "file, or fit without that column."
        )


def warn_of_notations(encoding: Encoding, language: str) -> None:
    notations = encoding.reader.notations.items()
    odd = [i for i, x in notations if x.unit or x.convention not in (None, ".")]
    if odd:
        warn(
            f"Training had {quoted(encoding.names[i] for i in odd)} written with a unit, a decimal "
            f"comma or a local date. The {language} takes plain numbers, and dates as 2024-01-31.",
            UserWarning,
        )


def lookup(column: Column) -> tuple[list[str], Array, float]:
    """The texts that a category or a boolean can have, their numbers, and that of any other.

    The model's own reader says what each spelling means.
    """
    known = BOOLEANS if column.kind == "boolean" else column.levels
    cases = (case(text) for text in known for case in (str, str.lower, str.upper, str.title))
    wholes = (f"{text}.0" for text in known if text.removeprefix("-").isdecimal())
    texts = list(dict.fromkeys([*cases, *wholes, "", "?", "\\N", "#N/A"]))
    numbers = column.numbers(pd.Series(texts, dtype=object, name="cells"))[0]
    return texts, numbers, np.nan if column.one_hot is None else -1.0


def forests_of(model: Compact) -> list[Forest]:
    """Those of the outputs, and then any of the range's two sides."""
    ranges = model.ranges
    return [*model.student.forests, *((ranges.below, ranges.above) if ranges else ())]


def splits(forest: Forest, features: tuple[Feature, ...]) -> tuple[Array, Array]:
    """A mask of the nodes that are no leaves, and the amount up to which each goes left."""
    is_split = forest.children[::2] != np.arange(len(forest.values))
    starts = np.cumsum([0, *(len(each.edges) for each in features)])
    edges = np.concatenate([*(each.edges for each in features), [0]])
    return is_split, edges[
        np.where(is_split, starts[forest.features] + forest.thresholds.astype(int), -1)
    ]


def used_features(model: Compact) -> list[int]:
    features = model.student.features
    each = (forest.features[splits(forest, features)[0]] for forest in forests_of(model))
    # ONNX needs one even where no tree splits.
    return np.unique(np.concatenate(list(each))).tolist() or [0]
