"""One-hot inputs for a column of categories."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from farmetric._core.arrays import Floats, Indices
from farmetric._core.errors import InputError
from farmetric.data.tables.cells import read_labels, spell
from farmetric.data.tables.written.text import BLANKS
from farmetric.numerics.input_formulas import unit_gain

MAX_LEVELS = 100  # a column with more different values may be an id or free text
# Inputs are dense, so the categories after the commonest 40 share one. Random signs, which owe
# nothing to the target, tell those apart. With 100 and no signs, Amazon_employee_access lost 3.6%.
ONE_HOT_LEVELS, CODE_BITS = 40, 16
# In format 3, with its number, the name of a level whose rows were all removed.
FORGOTTEN = "\ufffdremoved "
MAX_CATEGORIES = 200_000  # a model stores their names; this is above any country's postcodes


@dataclass(frozen=True, eq=False)
class OneHot:
    """The inputs of source column `source`.

    Category ``levels[i]`` switches on input ``slots[i]``; the empty text is a missing value. The
    slot -1 is none.
    `shares` holds the share of the training rows that switch on each input. The categories
    that share a slot have `codes`, whose bits are further inputs; the others' code is 0. A compact
    model leaves out the categories of under `fewest` rows.
    """

    source: int
    levels: tuple[str, ...]
    slots: Indices
    shares: Floats
    gain: float
    codes: Indices | None = None
    fewest: int = 1

    @property
    def width(self) -> int:
        """The number of inputs."""
        return len(self.shares) + (0 if self.codes is None else CODE_BITS)

    @cached_property
    def places(self) -> dict[str, int]:
        """Each level's index."""
        return {level: index for index, level in enumerate(self.levels)}

    def find(self, column: pd.Series) -> tuple[Indices, list[str]]:
        """Return each row's index into `levels`, and the unseen categories, whose index is -1.

        A word that differs from a known one only in case, or as 1.0 does from 1, is that one, or
        the commonest such.
        """
        codes, texts = read_labels(column)
        levels = np.array([self.place(text) for text in [*texts, ""]])
        return levels[codes], [text for text, at in zip(texts, levels, strict=False) if at < 0]

    def place(self, text: str) -> int:
        return self.places[text] if text in self.places else self._folded.get(_fold(text), -1)

    @cached_property
    def _folded(self) -> dict[str, int]:
        return {_fold(level): index for level, index in reversed(self.places.items())}

    def encode(self, levels: Indices) -> NDArray[np.float32]:
        """Return the inputs of these levels, which are all 0 for an unseen one."""
        patterns, slots = self._patterns
        inputs = patterns[slots[levels]]
        if self.codes is None:
            return np.asarray(inputs)
        # Two codes lie about as far apart as two one-hot inputs do.
        codes = np.append(self.codes, 0)[levels, None]
        signs = (2 * (codes >> np.arange(CODE_BITS) & 1) - 1) * (codes > 0)
        return np.hstack([inputs, signs * (self.gain / CODE_BITS**0.5)], dtype=np.float32)

    @cached_property
    def _patterns(self) -> tuple[NDArray[np.float32], Indices]:
        """The inputs of each slot, and each level's slot. The last are those of an unseen level."""
        width = len(self.shares)
        patterns = np.zeros((width + 1, width), dtype=np.float32)
        patterns[:-1] = (np.eye(width) - self.shares) * self.gain
        return patterns, np.append(self.slots, -1)


def _fold(text: str) -> str:
    """Cells such as "?" are missing. Single letters are often grades, and keep their case."""
    if text in BLANKS:
        return ""
    return spell(text).casefold() if len(text) > 1 else text


def count_levels(column: pd.Series) -> Counter[str]:
    """The rows of each category. The empty text is a missing value."""
    codes, texts = read_labels(column)
    counts = np.bincount(codes + 1, minlength=len(texts) + 1).tolist()
    return Counter(dict(zip(["", *texts], counts, strict=True)))


def check_levels(name: str, count: int) -> None:
    if count > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has at least {count:,} categories and the limit is "
            f"{MAX_CATEGORIES:,}. Group them, or drop the column."
        )


def fit_one_hot(source: int, counts: Counter[str]) -> OneHot:
    """Fit centred one-hot inputs with a total variance of 1."""
    pairs = ((count, text) for text, count in counts.items() if text)
    ranked = sorted(pairs, key=lambda pair: (-pair[0], pair[1]))
    slots = [min(rank, ONE_HOT_LEVELS) for rank in range(len(ranked))]
    if counts[""]:
        ranked.append((counts[""], ""))
        slots.append(max(slots, default=-1) + 1)
    shares = np.bincount(slots, [count for count, _ in ranked]) / counts.total()
    variance, signs = np.sum(shares * (1 - shares), keepdims=True), None
    if (is_pooled := np.equal(slots, ONE_HOT_LEVELS)).sum() > 1:
        signs = np.random.default_rng(len(slots)).integers(1, 2**CODE_BITS, len(slots)) * is_pooled
        variance += shares[ONE_HOT_LEVELS]
    levels = tuple(text for _, text in ranked)
    return OneHot(
        source, levels, np.array(slots), shares, unit_gain(np.asarray(variance)).item(), signs
    )
