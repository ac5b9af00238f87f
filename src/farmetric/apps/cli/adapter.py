"""`fit --adapter`: a better search over a file's embeddings, and its rows to search among."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from farmetric import FARMAdapter
from farmetric._core.errors import InputError
from farmetric._core.wording import format_count, quote_list
from farmetric.apps.cli.comparisons import read_pairs
from farmetric.apps.cli.facts import Facts
from farmetric.apps.cli.messages import note, status
from farmetric.apps.cli.options import UsageError, refuse_beside
from farmetric.apps.cli.target import read_target
from farmetric.apps.cli.training import ROLES, read_whole, source_name
from farmetric.data.files import column_as_numbers, match_column, match_columns
from farmetric.data.tables.identifiers import has_id_name
from farmetric.data.tables.vectors import holds_truncated_vectors, holds_vectors
from farmetric.estimators.questions.records import searchable

_FOR_TABLES = (
    "no_trees",
    "max_features",
    "report",
    "positive",
    "class_weight",
    "text_encoder",
    "text_prefix",
    "columns",
)


def fit_adapter(options: Namespace) -> tuple[FARMAdapter, Facts, list[str]]:
    refuse_beside("adapter", options, *_FOR_TABLES, "scheduler", "max_rows", "special", *ROLES)
    if options.target is None and options.pairs is None:
        raise UsageError("An adapter learns from --target COLUMN or from --pairs FILE. Give one.")
    whole = read_whole(options)
    attrs, whole.attrs = whole.attrs, {}
    facts = Facts(source_name(options.table), len(whole), columns=list(whole.columns))
    facts.conventions, notes = attrs["conventions"], attrs["notes"]
    facts.target = options.target and match_column(whole.columns, options.target)
    facts.id = options.id and match_column(whole.columns, options.id)
    facts.dropped, carried = (
        match_columns(whole.columns, x) for x in (options.drop, options.carry)
    )
    if facts.id is None:
        facts.id = next((n for n in whole if has_id_name(n) and whole[n].is_unique), None)
    whole.index = (
        pd.RangeIndex(1, len(whole) + 1) if facts.id is None else pd.Index(whole[facts.id])
    )
    X = _embeddings(whole, {facts.target, facts.id, *facts.dropped}, carried, notes)
    model = FARMAdapter(n_components=options.n_components, random_state=options.seed)
    labels = None
    if facts.target is not None:
        given = whole[facts.target].reset_index(drop=True)
        as_numbers = partial(column_as_numbers, attrs=attrs, decimal=options.decimal)
        y, is_number = read_target(given.dropna(), options.task, as_numbers, notes)
        y = y.dropna()
        labels = y if len(y) == len(X) else y.astype(object).reindex(given.index)
    note(*notes)
    pairs = None if options.pairs is None else read_pairs(options.pairs, X.index, notes)
    status(f"Learning from {len(X):,} rows")
    if pairs is not None:
        model.fit_pairs(X, *pairs)
    else:
        model.fit(X.iloc[y.index], y if is_number else y.astype("category"))
    return model.add_rows(X, labels, carry=whole[carried] if carried else None), facts, notes


def _embeddings(whole: pd.DataFrame, taken: set[Any], carried: list[str], notes: list[str]) -> Any:
    """The column of vectors, or else the columns of numbers that have no other role."""
    free = [name for name in whole if name not in taken]
    names = [
        name for name in free if holds_vectors(whole[name]) or holds_truncated_vectors(whole[name])
    ]
    names = names or [n for n in free if whole[n].dtype.kind in "iuf" and n not in carried]
    if not names:
        raise InputError(
            "The table holds no embeddings: neither a column of vectors nor columns of numbers. "
            "To search a table or its text, leave out --adapter."
        )
    used = {*names, *carried}
    if unused := [name for name in free if name not in used]:
        notes.append(f"Not stored: {quote_list(unused)}. To see them in `similar`, use --carry.")
    return whole[names]


def describe_adapter(model: FARMAdapter, facts: Facts) -> dict[str, Any]:
    row_store = searchable(model).row_store
    return {
        "estimator": type(model).__name__,
        "source": facts.source,
        "target": facts.target,
        "id": facts.id,
        "n_rows": 0 if row_store is None else len(row_store.points),
        "holds_training_rows": row_store is not None,
        "carried": [] if row_store is None else list(row_store.columns),
        "n_features": model.n_features_in_,
        "n_components": len(model.offset_),
        "strength": model.strength_,
        "held_out": model.scores_,
    }


def show_adapter(description: dict[str, Any]) -> None:
    from farmetric.apps.cli import terminal

    source = f" in {description['source']}" if description["source"] else ""
    terminal.line(
        f"An adapter for the embeddings{source}: {description['n_features']:,} numbers in, "
        f"{description['n_components']:,} out. It stores "
        f"{format_count(description['n_rows'], 'row')}."
    )
    if not np.isnan(description["held_out"]["raw"]):
        terminal.heading("Search for held-out rows (1 is perfect)")
        terminal.table(["", ""], [(k, f"{v:.3f}") for k, v in description["held_out"].items()], [1])
    if not description["strength"]:
        terminal.line("Adapting was not clearly better, so it leaves the embeddings as they are.")
