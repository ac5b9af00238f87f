"""Score an adapter's search of its stored rows, by queries with relevance judgements."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric.embeddings.model import Adapter, raw_directions, vector_checksums
from farmetric.estimators.checks import check_judgements
from farmetric.metric.adapter.judgements import grade_matrix
from farmetric.metric.adapter.objective import unit_rows
from farmetric.numerics.threads import ThreadPool
from farmetric.questions.similar.lookup import query_table
from farmetric.search.ranking import DEPTH, JudgedQueries, Ranking, rank_corpus

# Each column of `SearchEvaluation.scores` has a name for people.
MEASURE_NAMES = {"ndcg": f"nDCG@{DEPTH}", "recall": f"recall@{DEPTH}", "mrr": "MRR"}


@dataclass(frozen=True, eq=False)
class SearchEvaluation:
    """This holds the scores that `evaluate` gives an adapter.

    Attributes
    ----------
    scores : DataFrame
        A row for the "raw" embeddings and one for the "adapted" ones, with means over the queries:
        ``ndcg`` and ``recall`` of the first ten results, and ``mrr``, the reciprocal rank of the
        first relevant document. A model file of release 0.3 gives no raw row.
    queries : DataFrame
        Indexed by the position of each query that has a relevant document: its id as ``query``, its
        three scores, and the raw embeddings' as ``raw_ndcg`` and so on.
    standard_error : float
        The standard error of the gain in ``ndcg``, or NaN if that is unknown.
    n_documents : int
        The number of stored rows that were searched.
    """

    scores: pd.DataFrame
    queries: pd.DataFrame = field(repr=False)
    standard_error: float
    n_documents: int

    def to_dict(self) -> dict[str, Any]:
        """Return the counts and the scores, as `farmetric evaluate --json` gives them.

        Returns
        -------
        dict
        """
        return {
            "n_queries": len(self.queries),
            "n_documents": self.n_documents,
            "scores": self.scores.to_dict("index"),
            "standard_error": self.standard_error,
        }


def evaluate_search(
    adapter: Adapter, X: Any, judgements: Any, pool: ThreadPool
) -> SearchEvaluation:
    """Search the stored rows for the queries in X, adapted and raw, and score both rankings."""
    if adapter.row_store is None:
        raise InputError("This adapter stores no rows to search among. Add some with add_rows.")
    table = query_table(X)
    n_documents = len(adapter.row_store.points)
    pairs, grades = check_judgements(judgements, table.n_rows, n_documents)
    all_grades = grade_matrix(pairs, grades, (table.n_rows, n_documents))
    scored = np.flatnonzero(np.diff(all_grades.indptr))
    relevance = all_grades[scored].tocoo()
    vectors = adapter.vectors(table)
    adapted = adapter.adaptation.transform(vectors, pool)[scored]
    _warn_of_leakage(adapter, vectors[scored])

    def score(queries: Array, documents: Array) -> pd.DataFrame:
        def embed(positions: Array) -> list[Array]:
            return [_as_points(documents[positions])]

        search = JudgedQueries(_as_points(queries), relevance, *embed(relevance.col))
        [ranking] = rank_corpus([search], np.arange(n_documents), embed, pool)
        return _measures(ranking).set_axis(scored)

    by_method = {"adapted": score(adapted, adapter.row_store.points)}
    queries = by_method["adapted"].copy()
    queries.insert(0, "query", adapter.query_ids(X, table)[scored])
    standard_error = np.nan
    if adapter.raw_rows is not None:
        raw = score(raw_directions(vectors[scored]), adapter.raw_rows)
        by_method = {"raw": raw} | by_method
        standard_error = float((queries["ndcg"] - raw["ndcg"]).sem())
        queries = queries.join(raw.add_prefix("raw_"))
    means = [measures.mean() for measures in by_method.values()]
    scores = pd.DataFrame(means, pd.Index(list(by_method), name="method"))
    return SearchEvaluation(scores, queries, standard_error, n_documents)


def _as_points(rows: Array) -> Array:
    return unit_rows(np.asarray(rows, np.float32))


def _measures(ranking: Ranking) -> pd.DataFrame:
    measures = [ranking.ndcg(), ranking.recall(), ranking.reciprocal_rank()]
    return pd.DataFrame(dict(zip(MEASURE_NAMES, measures, strict=True)))


def _warn_of_leakage(adapter: Adapter, queries: Array) -> None:
    """Warn if the adapter has learned from some of these queries."""
    learned = adapter.adaptation.query_checksums
    n_learned = 0 if learned is None else np.isin(vector_checksums(queries), learned).sum()
    if n_learned:
        warn(
            f"The adapter was trained on {n_learned:,} of these {len(queries):,} queries, so its "
            "scores are optimistic. Use other queries, or the hold-out score of its fit.",
            UserWarning,
        )
