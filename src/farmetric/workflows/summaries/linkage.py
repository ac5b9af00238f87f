"""Describe a fitted linker as plain data, for the terminal and for JSON."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from farmetric._core.wording import format_count, percent
from farmetric.linkage.results import Results
from farmetric.linkage.validation import HeldOutScores


@dataclass(frozen=True)
class LinkSummary:
    """This says what was linked, by which columns, and how well.

    Attributes
    ----------
    n_records, n_matched : list of int
        For each table, its records, and those that have a match.
    n_pairs : int or None
        For two tables, the matched pairs.
    n_entities : int or None
        For one table, its entities.
    columns : list of dict
        The rows of `FARMLinker.columns_`.
    whole_record : str
        The measures by which whole records are compared.
    n_labels : int
    held_out : HeldOutScores or None
    """

    n_records: list[int]
    n_matched: list[int]
    n_pairs: int | None
    n_entities: int | None
    columns: list[dict[str, Any]]
    whole_record: str
    n_labels: int
    held_out: HeldOutScores | None

    @classmethod
    def of(cls, results: Results) -> Self:
        """Summarise a linker's results."""
        decisions = results.linker.decisions
        n_records = [len(results.left)]
        n_pairs = None
        n_entities = None
        if decisions.entities is None:
            n_records.append(len(results.right))
            sides = (decisions.first, decisions.second)
            n_matched = [len(np.unique(records[decisions.is_match])) for records in sides]
            n_pairs = int(decisions.is_match.sum())
        else:
            sizes = np.bincount(decisions.entities)
            n_matched = [int(sizes[sizes > 1].sum())]
            n_entities = int(np.count_nonzero(sizes))
        columns = results.columns()
        return cls(
            n_records=n_records,
            n_matched=n_matched,
            n_pairs=n_pairs,
            n_entities=n_entities,
            columns=[dict(row) for _, row in columns.iterrows()],
            whole_record=columns.attrs["whole_record"],
            n_labels=int(decisions.is_labelled.sum()),
            held_out=results.linker.held_out,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the summary for JSON."""
        return asdict(self) | {"held_out": self.held_out and self.held_out.to_dict()}

    def outcome(self) -> str:
        """Say how many records matched."""
        if self.n_entities is not None:
            return (
                f"Found {self.n_entities:,} {'entity' if self.n_entities == 1 else 'entities'} "
                f"among {format_count(self.n_records[0], 'record')}. "
                f"{self.n_matched[0]:,} of the records have a duplicate."
            )
        return (
            f"Matched {self.n_matched[0]:,} of {format_count(self.n_records[0], 'left record')} "
            f"and {self.n_matched[1]:,} of {format_count(self.n_records[1], 'right record')}, in "
            f"{format_count(self.n_pairs or 0, 'pair')}."
        )

    def accuracy(self) -> list[str]:
        """Return the sentences that say how far the matches can be trusted."""
        scores = self.held_out
        if scores is None:
            return ["There are no labels, so the probabilities are unvalidated estimates."]
        sentences = [f"It learned from {format_count(self.n_labels, 'label')}."]
        if scores.precision is not None:
            checked = format_count(scores.n_predicted, "matched pair")
            how = (
                ""
                if scores.checks_labelled_pairs
                else ", if the labels list all of a record's matches"
            )
            sentences.append(f"Held-out precision: {percent(scores.precision)} of {checked}{how}.")
        if scores.recall is not None:
            sentences.append(
                f"Held-out recall: {percent(scores.recall)} of "
                f"{format_count(scores.n_matches, 'labelled pair')}, counting "
                f"{scores.n_not_candidates:,} that blocking missed."
            )
        if len(sentences) > 1:
            sentences.append(
                "That holds for pairs like the labelled ones. Pairs chosen for review are harder "
                "than average."
            )
        return sentences
