"""The sets for record linkage, with their true matches and the scores on them.

``FOLDER/linkage/NAME`` holds ``left.parquet``, ``right.parquet`` and ``pairs.parquet`` (left,
right, match, split), or else ``records.parquet`` with each record's true ``entity``.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import MissingDataError
from farmetric.search.duplicates import group_connected_rows

TWO_TABLES = ("abt_buy", "amazon_google", "dblp_acm", "beer", "fodors_zagats")
ONE_TABLE = ("fake_1000", "febrl3", "historical_50k")


@dataclass(frozen=True)
class TwoTables:
    """These tables are scored on the standard test split of their labelled pairs."""

    left: pd.DataFrame
    right: pd.DataFrame
    pairs: pd.DataFrame

    @property
    def tables(self):
        return self.left, self.right

    def labels(self):
        return self.pairs[self.pairs["split"] != "test"]

    def truth(self, pairs):
        """Tell which pairs are matches. One that the set does not list is none."""
        return _index(pairs).isin(_index(self.pairs[self.pairs["match"] == 1]))

    def is_test(self, pairs):
        return _index(pairs).isin(_index(self.pairs[self.pairs["split"] == "test"]))

    def f1(self, linker):
        test = self.pairs[self.pairs["split"] == "test"]
        predicted = _index(test).isin(_index(linker.matches_))
        return 2 * test["match"][predicted].sum() / (predicted.sum() + test["match"].sum())

    def without_overlap(self, rng):
        """Return the tables with each entity left in only one of them."""
        matches = self.pairs[self.pairs["match"] == 1]
        ids = pd.Index([*self.left["id"], *self.right["id"]])
        ends = (ids.get_indexer(matches[side]) for side in ("left", "right"))
        goes_left = (rng.random(len(ids)) < 0.5)[group_connected_rows(len(ids), *ends)]
        return self.left[goes_left[: len(self.left)]], self.right[~goes_left[len(self.left) :]]


@dataclass(frozen=True)
class OneTable:
    """A third of this table's entities may be labelled, and the pairs of the others are scored."""

    records: pd.DataFrame
    entities: pd.Series
    is_labelled: np.ndarray

    @property
    def tables(self):
        return (self.records,)

    def labels(self):
        """Return matches alone: each labelled record with the first of its entity."""
        ids = self.records["id"][self.is_labelled]
        firsts = ids.groupby(self.entities.to_numpy()[self.is_labelled]).transform("first")
        return pd.DataFrame({"left": firsts, "right": ids, "match": 1})[firsts != ids]

    def truth(self, pairs):
        return self.entities[pairs["left"]].to_numpy() == self.entities[pairs["right"]].to_numpy()

    def is_test(self, pairs):
        tested = self.records["id"][~self.is_labelled]
        return (pairs["left"].isin(tested) & pairs["right"].isin(tested)).to_numpy()

    def f1(self, linker):
        return self.f1_of(linker.entities_["entity"].to_numpy())

    def f1_of(self, clusters):
        """Return the pairwise F1 of the records' clusters."""
        both = pd.DataFrame({"true": self.entities.to_numpy(), "found": clusters})
        both = both[~self.is_labelled]
        return 2 * _n_pairs(both) / (_n_pairs(both["true"]) + _n_pairs(both["found"]))

    def without_overlap(self, rng):
        """Return one record of each entity."""
        return (self.records[~self.entities.duplicated().to_numpy()],)


def load(name: str, folder: Path | None, seed: int, n_copies: int = 1):
    """Read a set. ``n_copies`` lengthens one table by `_recombined` entities."""
    path = (folder or Path()) / "linkage" / name
    if not path.is_dir():
        raise MissingDataError(f"There is no folder {path}. Give --data.")
    if name in TWO_TABLES:
        parts = (pd.read_parquet(path / f"{part}.parquet") for part in ("left", "right", "pairs"))
        left, right, pairs = parts
        # Records with equal text were merged, which left a few pairs twice, some with both labels.
        pairs = pairs.sort_values("match", ascending=False, kind="stable")
        return TwoTables(left, right, pairs.drop_duplicates(["left", "right"]))
    records = pd.read_parquet(path / "records.parquet")
    rng = np.random.default_rng(seed)
    copies = [records, *(_recombined(records, copy, rng) for copy in range(1, n_copies))]
    records = pd.concat(copies, ignore_index=True)
    entities = records.pop("entity").set_axis(records["id"])
    is_labelled = (rng.random(entities.max() + 1) < 1 / 3)[entities]
    return OneTable(records, entities, is_labelled)


def _recombined(records: pd.DataFrame, copy: int, rng) -> pd.DataFrame:
    """Make new entities, each with every column from another old entity of the same size.

    The errors are as real as before, and each name or date now belongs to more entities.
    """
    sizes = records["entity"].map(records["entity"].value_counts()).to_numpy()
    n_entities = records["entity"].max() + 1
    columns = {}
    for name in records:
        ranks = rng.permutation(n_entities)[records["entity"]]
        columns[name] = records[name].array[np.lexsort((ranks, sizes))]
    frame = pd.DataFrame(columns)
    return frame.assign(id=frame["id"] + f"-{copy}", entity=frame["entity"] + copy * n_entities)


def _index(pairs):
    return pd.MultiIndex.from_frame(pairs[["left", "right"]])


def _n_pairs(labels):
    sizes = labels.value_counts().to_numpy()
    return (sizes * (sizes - 1) // 2).sum()
