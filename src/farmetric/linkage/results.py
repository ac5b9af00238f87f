"""Lay out a linker's results as tables: matches, entities, pairs to review, and explanations."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import quote_list, unique_column_name
from farmetric.data.files.names import respell_as_in_training
from farmetric.linkage.comparison.columns import Cells, ComparedColumn
from farmetric.linkage.comparison.views import WHOLE_RECORD
from farmetric.linkage.decisions import Decider, greedy_matching
from farmetric.linkage.labels import PairLabels, find_records
from farmetric.linkage.model import Linker
from farmetric.linkage.records import Records
from farmetric.numerics.threads import ThreadPool


@dataclass(frozen=True, eq=False)
class Results:
    """This shows a ``linker``'s results with these records, which may have further columns."""

    linker: Linker
    left: Records
    right: Records

    def matches(self) -> pd.DataFrame:
        """Return the matched pairs side by side, in the order of the left table."""
        decisions = self.linker.decisions
        pairs = np.flatnonzero(decisions.is_match)
        return self._kept_pairs(pairs, probability=_rounded(decisions.probabilities[pairs]))

    def entities(self) -> pd.DataFrame:
        """Return every record of one table, after its entity and the probability that it is right.

        That is the mean over the record's kept pairs within the entity, or 1 if one is labelled.
        For a record that is alone, it is the probability that its best candidate is no match.
        """
        decisions = self.linker.decisions
        n_records = len(self.left)
        ends = np.r_[decisions.first, decisions.second]
        probabilities = np.tile(decisions.probabilities, 2)
        is_inside = np.tile(decisions.is_match, 2)
        counts = np.bincount(ends, is_inside, n_records)
        means = np.bincount(ends, is_inside * probabilities, n_records) / np.maximum(counts, 1)
        means[ends[is_inside & np.tile(decisions.is_labelled, 2)]] = 1
        best = np.zeros(n_records)
        np.maximum.at(best, ends, probabilities)

        added = {
            "entity": self.entity_numbers(),
            "probability": _rounded(np.where(counts > 0, means, 1 - best)),
        }
        id_name = str(self.left.ids.name or "row")
        if id_name in added:
            id_name = unique_column_name(id_name, added)
        columns = {id_name: self.left.ids} | added
        for name, cells in self.left.frame.items():
            columns[unique_column_name(name, columns)] = cells
        return pd.DataFrame(columns)

    def entity_numbers(self) -> Array:
        """Number the entities from 1, in the order of their first records."""
        assert self.linker.decisions.entities is not None
        return np.asarray(np.unique(self.linker.decisions.entities, return_inverse=True)[1] + 1)

    def review(self, n_pairs: int, seed: int) -> pd.DataFrame:
        """Return the unlabelled pairs whose labels would teach most, with an empty match column.

        Pairs that repeat a record come last.
        """
        decisions = self.linker.decisions
        is_open = ~decisions.is_labelled
        if decisions.entities is not None:
            labels = PairLabels(
                decisions.first, decisions.second, decisions.is_match, len(self.left)
            ).take(decisions.is_labelled)
            is_open &= labels.groups[decisions.first] != labels.groups[decisions.second]
        pairs = np.flatnonzero(is_open)
        pairs = pairs[_order_of_review(decisions.probabilities[pairs], seed)[: 3 * n_pairs]]
        is_fresh = greedy_matching(
            decisions.first[pairs], decisions.second[pairs], -np.arange(len(pairs))
        )
        pairs = np.r_[pairs[is_fresh], pairs[~is_fresh]][:n_pairs]
        return self._kept_pairs(pairs, match=pd.array([None] * len(pairs), "Int8"))

    def columns(self, *, min_weight: float = 0.005) -> pd.DataFrame:
        """Return the compared columns by importance, with their measures by weight."""
        linker = self.linker
        weights = linker.distance.weights
        measures: dict[int, list[str]] = {}
        for position in np.argsort(-weights, kind="stable")[: np.sum(weights >= min_weight)]:
            view = linker.views[position]
            measures.setdefault(view.column, []).append(str(view.measure))
        frame = pd.DataFrame(
            {
                "column": [column.label for column in linker.columns],
                "kind": [column.kind for column in linker.columns],
                "importance": linker.importances,
                "compared_by": [
                    ", ".join(measures.get(position, [])) for position in range(len(linker.columns))
                ],
            }
        )
        frame.attrs["whole_record"] = ", ".join(measures[WHOLE_RECORD])
        return frame.sort_values("importance", ascending=False, kind="stable", ignore_index=True)

    def explanation(self, left_id: object, right_id: object) -> pd.DataFrame:
        """Return two records' cells by column, with each column's effect on their distance."""
        linker = self.linker
        names = ("the left table", "the right table") if linker.right else ("the table",) * 2
        [left_row] = find_records(pd.Series([left_id]), self.left.ids, names[0])
        [right_row] = find_records(pd.Series([right_id]), self.right.ids, names[1])
        first, second = sorted([left_row, right_row + linker.first_right_record])
        distance, effects = linker.explain(first, second)

        def cell(records: Records, name: str | None, row: int) -> object:
            return None if name is None else records.frame[name].iloc[row]

        frame = pd.DataFrame(
            {
                "column": [column.label for column in linker.columns],
                "left": [cell(self.left, column.left, left_row) for column in linker.columns],
                "right": [cell(self.right, column.right, right_row) for column in linker.columns],
                "effect": _rounded(effects),
            }
        )
        decisions = linker.decisions
        kept = decisions.probabilities[(decisions.first == first) & (decisions.second == second)]
        [is_match] = decisions.are_matched(np.array([first]), np.array([second]), linker.n_records)
        frame.attrs = {
            "distance": distance,
            "probability": float(kept[0]) if len(kept) else None,
            "match": bool(is_match),
        }
        return frame

    def new_matches(self, new: Records, decider: Decider, pool: ThreadPool) -> pd.DataFrame:
        """Return the matches of new records in the right table, side by side."""
        frame, columns = _as_left_table(new.frame, self.linker.columns)
        rows, right_rows, probabilities = self.linker.score_new_records(
            Cells.of_left(frame, columns), pool
        )
        pairs = np.flatnonzero(probabilities >= decider.threshold)
        if decider.one_to_one:
            second = right_rows[pairs] + len(new)
            pairs = pairs[greedy_matching(rows[pairs], second, probabilities[pairs])]
        added = {"probability": _rounded(probabilities[pairs])}
        if self.linker.right is None:
            added["entity"] = self.entity_numbers()[right_rows[pairs]]
        partners = [(a.left, b.right) for a, b in zip(columns, self.linker.columns, strict=True)]
        left = Records(new.ids, frame)
        return _side_by_side(left, self.right, rows[pairs], right_rows[pairs], partners, added)

    def _kept_pairs(self, pairs: Array, **added: object) -> pd.DataFrame:
        """Lay out the pairs at these positions of the decisions."""
        linker = self.linker
        left_rows = linker.decisions.first[pairs]
        right_rows = linker.decisions.second[pairs] - linker.first_right_record
        partners = [(column.left, column.right) for column in linker.columns]
        return _side_by_side(self.left, self.right, left_rows, right_rows, partners, added)


def _order_of_review(
    probabilities: Array, seed: int, *, temperature: float = 0.7, sure_spacing: int = 5
) -> Array:
    """Order pairs so that the least sure matches and the least sure non-matches take turns.

    Noise of the scale ``temperature`` on the log-odds spreads them out. After every
    ``sure_spacing`` of each comes one of the surest matches, since a prior that is far too
    generous would otherwise never be shown a true match.
    """
    log_odds = special.logit(np.clip(probabilities.astype(np.float64), 1e-9, 1 - 1e-9))
    noise = np.random.default_rng(seed).gumbel(scale=temperature, size=len(log_odds))
    doubt_ranks = pd.Series(np.abs(log_odds) - noise).groupby(log_odds > 0).rank()
    sure_ranks = pd.Series(log_odds + noise).rank(ascending=False)
    return np.argsort(np.minimum(doubt_ranks, sure_spacing * sure_ranks).to_numpy(), kind="stable")


def _side_by_side(
    left: Records,
    right: Records,
    left_rows: Array,
    right_rows: Array,
    partners: list[tuple[str | None, str | None]],
    added: Mapping[str, object],
) -> pd.DataFrame:
    """Return the ids, the ``added`` columns, the ``partners`` in pairs, and the other columns."""
    columns = {"left": left.ids[left_rows], "right": right.ids[right_rows]} | dict(added)
    others = [(name, name) for name in [*left.frame, *right.frame]]
    for left_name, right_name in partners + others:
        if left_name in left.frame:
            columns[f"{left_name}_left"] = left.frame[left_name].array[left_rows]
        if right_name in right.frame:
            columns[f"{right_name}_right"] = right.frame[right_name].array[right_rows]
    return pd.DataFrame(columns)


def _as_left_table(
    frame: pd.DataFrame, columns: tuple[ComparedColumn, ...]
) -> tuple[pd.DataFrame, list[ComparedColumn]]:
    """Return new records, and the columns to read them by. They may have either table's names."""
    lacking = []
    for variant in (columns, [column.swapped() for column in columns]):
        needed = [column.left for column in variant if column.left is not None]
        renamed = frame.set_axis(respell_as_in_training(list(frame.columns), needed), axis=1)
        lacking.append([name for name in needed if name not in renamed])
        if not lacking[-1]:
            given = frame.attrs["conventions"]
            return renamed, [column.with_conventions(given) for column in variant]
    fewest = min(lacking, key=len)
    raise InputError(
        f"The new records lack {quote_list(fewest)}, which the linker compares. "
        "Add such columns, empty if need be."
    )


def _rounded(values: Array) -> Array:
    """Return float64 values without the spurious digits of float32."""
    return values.astype(np.float64).round(6)
