"""Adapt a file's embeddings for a better search, and store its rows to search among."""

from dataclasses import dataclass
from functools import partial

import pandas as pd

import farmetric
from farmetric._core.errors import InputError, Message, Option, UsageError
from farmetric._core.wording import quote_list
from farmetric.data.files import column_as_numbers, match_column, match_columns
from farmetric.storage.facts import Facts
from farmetric.workflows.fitting.base import FitResult
from farmetric.workflows.job import Job, Listener, refuse_beside
from farmetric.workflows.reading.comparisons import judged_ids, read_judgements, read_pairs
from farmetric.workflows.reading.embeddings import (
    embedding_columns,
    guess_id,
    read_queries,
    row_index,
)
from farmetric.workflows.reading.files import ReadOptions, TrainingFile, source_name
from farmetric.workflows.reading.target import read_target
from farmetric.workflows.reading.training_table import read_whole


@dataclass(frozen=True, kw_only=True)
class AdapterJob(Job):
    """This job fits a `FARMAdapter` to a file of ``pairs``, or else to the target.

    With a file of ``queries``, the pairs are judgements of the table's rows for those queries.
    With ``n_components``, the adapted embeddings are shortened to that many dimensions.
    """

    file: TrainingFile
    pairs: str | None = None
    queries: str | None = None
    n_components: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        refuse_beside("adapter", special=self.file.special, **self.file.roles)
        if self.queries is not None:
            if self.pairs is None:
                raise UsageError(
                    Option("queries"),
                    " needs ",
                    Option("pairs", "FILE"),
                    ", which says which documents are relevant to each query.",
                )
            refuse_beside("queries", target=self.file.target)
        if self.file.target is None and self.pairs is None:
            raise UsageError(
                "An adapter learns from ",
                Option("target", "COLUMN"),
                " or from ",
                Option("pairs", "FILE"),
                ". Give one.",
            )

    def run(self, listener: Listener) -> FitResult:
        """Fit the adapter, and store all the rows in it, labelled or not."""
        whole, file = read_whole(self.file)
        attrs = whole.attrs
        whole.attrs = {}
        notes = attrs["notes"]
        judged_queries = pd.Index([])
        judged_documents = pd.Index([])
        if self.pairs is not None and self.queries is not None:
            judged_queries, judged_documents = judged_ids(self.pairs)
        facts = _assign_roles(whole, file, judged_documents)
        facts.conventions = attrs["conventions"]
        carried = match_columns(whole.columns, file.carry)
        whole.index = row_index(whole, facts.id)
        X = _embeddings(whole, facts, carried, notes)

        labels = None
        if facts.target is not None:
            cells = whole[facts.target].reset_index(drop=True)
            as_numbers = partial(column_as_numbers, attrs=attrs, decimal=file.reading.decimal)
            y, is_number = read_target(cells.dropna(), file.task, as_numbers, notes)
            y = y.dropna()
            labels = y if len(y) == len(X) else y.astype(object).reindex(cells.index)
        listener.note(*notes)
        model = farmetric.FARMAdapter(n_components=self.n_components, random_state=self.seed)
        model = self.with_effort(model)
        carry = whole[carried] if carried else None

        if self.pairs is None:
            listener.on_status(f"Learning from {len(y):,} rows")
            model.fit(X.iloc[y.index], y if is_number else y.astype("category"))
            return FitResult(model.add_rows(X, labels, carry=carry), facts, notes)

        queries = None
        if self.queries is None:
            pairs = read_pairs(self.pairs, X.index)
        else:
            queries = read_queries(self.queries, ReadOptions(), listener, judged=judged_queries)
            facts.query_id = queries.index.name
            pairs = read_judgements(self.pairs, queries.index, X.index)
        notes.append(pairs.note)
        listener.note(pairs.note)
        listener.on_status(f"Learning from {len(pairs.positions):,} pairs")
        if queries is None:
            model.fit_pairs(X, pairs.positions, pairs.scores).add_rows(X, labels, carry=carry)
        else:
            model.fit_queries(queries, X, pairs.as_judgements(), carry=carry)
        return FitResult(model, facts, notes)


def _assign_roles(whole: pd.DataFrame, file: TrainingFile, judged: pd.Index) -> Facts:
    """Find the target, the dropped columns and the id, which is guessed if need be."""
    facts = Facts(source_name(file.table), len(whole), columns=list(whole.columns))
    facts.target = file.target and match_column(whole.columns, file.target)
    facts.id = file.id and match_column(whole.columns, file.id)
    facts.dropped = match_columns(whole.columns, file.drop)
    if facts.id is None:
        facts.id = guess_id(whole, judged)
    return facts


def _embeddings(
    whole: pd.DataFrame, facts: Facts, carried: list[str], notes: list[str]
) -> pd.DataFrame:
    """Return the column of vectors, or else the columns of numbers that have no other role."""
    assigned = {facts.target, facts.id, *facts.dropped}
    unassigned = [name for name in whole if name not in assigned]
    names = embedding_columns(whole, unassigned, carried)
    if not names:
        raise InputError(
            "The table holds no embeddings: neither a column of vectors nor columns of numbers. "
            "To search a table or its text, leave out ",
            Option("adapter"),
            ".",
        )
    used = {*names, *carried}
    unused = [name for name in unassigned if name not in used]
    if unused:
        problem = f"Not stored: {quote_list(unused)}. "
        notes.append(Message(problem, "To see them in `similar`, use ", Option("carry"), "."))
    return whole[names]
