"""Fit and apply the one-hot inputs of a column of categories.

A *level* is one distinct category, and a *slot* is one of the one-hot inputs. Inputs are dense, so
only the commonest levels get a slot each, and the rare ones are pooled in one more. Each pooled
level also gets a random binary code, whose bits are further inputs. The codes keep rare levels
apart, and cannot leak the target.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from farmetric._core.arrays import Floats, Indices
from farmetric._core.errors import InputError
from farmetric.data.tables.cells import canonical_text, read_labels
from farmetric.data.tables.written.text import BLANKS
from farmetric.numerics.input_formulas import unit_gain

# A column with more distinct values may be an id or free text.
HIGH_CARDINALITY = 100
# This many levels get a slot of their own, so it is also the index of the pooled slot.
ONE_HOT_LEVELS = 40
# This is the length of a pooled level's code. The inputs of saved models depend on it.
CODE_BITS = 16
# In model files of format 3, a level whose rows were all removed has this name and its number.
REMOVED_LEVEL_PREFIX = "\ufffdremoved "
# A model stores the name of every level. This limit is above any country's postcodes.
MAX_CATEGORIES = 200_000


@dataclass(frozen=True, eq=False)
class OneHot:
    """A one-hot encoding maps the levels of one column to centred, scaled inputs.

    Attributes
    ----------
    source : int
        The position of the column in the training table.
    levels : tuple of str
        The categories. The empty text stands for a missing value.
    slots : ndarray of int
        For each level, the input that it switches on, or -1 for none.
    shares : ndarray of float
        For each slot, the share of the training rows that switch it on, which is its mean.
    gain : float
        The factor that scales the inputs to a total variance of about 1.
    codes : ndarray of int or None
        For each level, its random code if it is pooled, and else 0. None if no slot is shared.
    fewest : int
        The minimum number of training rows of a level. A compact model drops rarer categories.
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
        """Return the number of inputs."""
        return len(self.shares) + (0 if self.codes is None else CODE_BITS)

    @cached_property
    def level_indices(self) -> dict[str, int]:
        """Map each level to its index."""
        return {level: index for index, level in enumerate(self.levels)}

    def find_levels(self, column: pd.Series) -> tuple[Indices, list[str]]:
        """Return each row's index into `levels`, and the unseen categories, whose index is -1."""
        codes, labels = read_labels(column)
        # The last entry is for the code -1 of a missing value.
        indices = np.array([self.find_level(text) for text in [*labels, ""]])
        unseen = [text for text, index in zip(labels, indices, strict=False) if index < 0]
        return indices[codes], unseen

    def find_level(self, text: str) -> int:
        """Return the index of a label's level, or -1 if it is unseen.

        A label that differs from a level only in case, or as 1.0 does from 1, matches that level.
        If several match in this way, the commonest is taken.
        """
        if text in self.level_indices:
            return self.level_indices[text]
        return self._loose_indices.get(_loose_key(text), -1)

    def encode(self, levels: Indices) -> NDArray[np.float32]:
        """Return a row of inputs for each level's index. Those of an unseen level are all 0."""
        slot_inputs, slots = self._lookup_tables
        inputs = slot_inputs[slots[levels]]
        if self.codes is None:
            return np.asarray(inputs)
        codes = np.append(self.codes, 0)[levels, None]
        bits = (codes >> np.arange(CODE_BITS)) & 1
        signs = (2 * bits - 1) * (codes > 0)
        # At this scale, two codes lie about as far apart as two one-hot inputs do.
        scale = self.gain / CODE_BITS**0.5
        return np.hstack([inputs, signs * scale], dtype=np.float32)

    @cached_property
    def _loose_indices(self) -> dict[str, int]:
        # The commonest levels come first, so in reverse they overwrite the others.
        return {_loose_key(level): index for level, index in reversed(self.level_indices.items())}

    @cached_property
    def _lookup_tables(self) -> tuple[NDArray[np.float32], Indices]:
        """Return each slot's inputs and each level's slot, both with a last entry for -1."""
        n_slots = len(self.shares)
        slot_inputs = np.zeros((n_slots + 1, n_slots), dtype=np.float32)
        slot_inputs[:-1] = (np.eye(n_slots) - self.shares) * self.gain
        return slot_inputs, np.append(self.slots, -1)


def count_levels(column: pd.Series) -> Counter[str]:
    """Count the rows of each category. The empty text counts the missing values."""
    codes, labels = read_labels(column)
    counts = np.bincount(codes + 1, minlength=len(labels) + 1).tolist()
    return Counter(dict(zip(["", *labels], counts, strict=True)))


def check_category_count(name: str, count: int) -> None:
    """Refuse a column that has too many categories to store."""
    if count > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has at least {count:,} categories and the limit is "
            f"{MAX_CATEGORIES:,}. Group them, or drop the column."
        )


def fit_one_hot(source: int, counts: Counter[str]) -> OneHot:
    """Fit centred one-hot inputs with a total variance of 1, given the rows of each category."""
    levels = sorted(filter(None, counts), key=lambda level: (-counts[level], level))
    slots = [min(rank, ONE_HOT_LEVELS) for rank in range(len(levels))]
    if counts[""]:
        # A missing value is never pooled.
        levels.append("")
        slots.append(max(slots, default=-1) + 1)
    shares = np.bincount(slots, [counts[level] for level in levels]) / counts.total()
    variance = np.sum(shares * (1 - shares), keepdims=True)

    codes = None
    is_pooled = np.equal(slots, ONE_HOT_LEVELS)
    if is_pooled.sum() > 1:
        rng = np.random.default_rng(len(slots))
        codes = rng.integers(1, 2**CODE_BITS, len(slots)) * is_pooled
        variance += shares[ONE_HOT_LEVELS]
    gain = unit_gain(np.asarray(variance)).item()
    return OneHot(source, tuple(levels), np.array(slots), shares, gain, codes)


def _loose_key(text: str) -> str:
    """Return the key under which a label matches others when there is no exact match.

    Cells such as "?" are missing. Single letters are often grades, and keep their case.
    """
    if text in BLANKS:
        return ""
    return canonical_text(text).casefold() if len(text) > 1 else text
