"""`FARMAdapter` adapts embeddings for better search."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric.data.lazy import in_memory
from farmetric.data.tables import Table, as_table
from farmetric.embeddings.fit import fit_adaptation
from farmetric.embeddings.model import Adaptation, Adapter, find_vectors
from farmetric.embeddings.training_rows import TrainingRows
from farmetric.estimators.base import Transformer, input_names, output_names
from farmetric.estimators.checks import check_judgements, check_pairs, check_triplets, draw_seed
from farmetric.estimators.editing import apply_edit
from farmetric.estimators.parameters import checked_parameters
from farmetric.estimators.task import holds_numbers
from farmetric.metric.adapter.judgements import Judgements
from farmetric.metric.adapter.supervision import CloseRanks, SameClass
from farmetric.numerics.threads import threads
from farmetric.predictor.targets.classes.labels import distinct_labels
from farmetric.predictor.targets.numbers.reading import as_numbers
from farmetric.questions.editing.additions import Addition
from farmetric.questions.editing.plan import plan_addition, plan_removal
from farmetric.questions.editing.store_only import store_only


class FARMAdapter(Transformer):
    """Adapt embeddings to your labels, judged queries, pairs or triplets, for cosine search.

    It learns a linear map that is regularised towards the identity, so that the embedding keeps
    most of its general structure. The strength of the adaptation is tuned on held-out queries. If
    retrieval is not clearly better than with the raw embeddings, it warns and only normalises them
    to unit length.

    Parameters
    ----------
    n_components : int, optional
        Reduce the adapted embeddings to this many principal components.
    n_jobs : int, optional
        Threads; all cores by default.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    offset_ : ndarray of shape (n_components,)
        `transform` is ``X @ components_.T + offset_``, with each row scaled to unit length. A row
        whose norm is far from the training rows' is first rescaled to theirs, with a warning.
    strength_ : float
        The multiple of the learned correction that is applied; 0 if the rows are left as they are.
    scores_ : dict
        The mean nDCG of the held-out queries, with the ``"raw"`` rows and with the best
        ``"adapted"`` ones, reduced to ``n_components``. After `fit_queries` it is nDCG@10. NaN if
        there was too little to hold out.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had a name for each dimension.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> adapter = FARMAdapter(n_components=16, random_state=0).fit(X[:500], y[:500])
    >>> adapter.transform(X[500:]).shape
    (1297, 16)
    >>> adapter.scores_["adapted"] > adapter.scores_["raw"]
    True
    """

    _record: Adapter

    def __init__(
        self,
        *,
        n_components: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Bring rows with the same label, or with similar numeric targets, closer together.

        Parameters
        ----------
        X : array or frame of shape (n_rows, n_features)
            Or a column of vectors. A memory map is read in blocks.
        y : array of shape (n_rows,)
            Labels of any type. Floats, or integers that seldom repeat, are treated as a numeric
            target.

        Returns
        -------
        self
        """
        if y is None:
            raise InputError(
                "FARMAdapter requires y to be passed, but the target y is None. Without labels, "
                "use fit_queries, fit_pairs or fit_triplets."
            )
        X, y = in_memory(X, y)
        rows, names = find_vectors(_as_vector_table(X))
        self._set_record(self._fit(rows, names, _supervision_from_target(y, len(rows))))
        return self

    def fit_queries(
        self, queries: Any, documents: Any, judgements: Any, *, carry: Any = None
    ) -> Self:
        """Rank each query's relevant documents first, and store the documents for `similar`.

        Parameters
        ----------
        queries : array or frame of shape (n_queries, n_features)
            They are not stored.
        documents : array or frame of shape (n_documents, n_features)
            The whole corpus, judged or not. A frame's index gives the documents' ids.
        judgements : array of shape (n_judgements, 2) or (n_judgements, 3)
            A query's position, a document's position, and optionally a grade. A higher grade is
            more relevant, and 0 is irrelevant, as is every document that was not judged.
        carry : list of str or frame, optional
            Other columns of the documents, to show and to filter by.

        Returns
        -------
        self
        """
        queries, documents, carry = in_memory(queries, documents, carry)
        table = _as_vector_table(documents)
        rows, names = find_vectors(_without_carried(table, carry))
        query_rows = _query_vectors(_as_vector_table(queries), names, rows.shape[1])
        pairs, grades = check_judgements(judgements, len(query_rows), len(rows))
        supervision = Judgements.of_queries(pairs, grades, len(query_rows), len(rows))
        record = self._fit(rows, names, supervision, query_rows)
        addition = Addition(table, record.query_ids(documents, table), None, None, carry)
        with threads(self.n_jobs) as pool:
            edit = plan_addition(record, addition, None, pool)
            self._set_record(store_only(record, edit, pool))
        return self

    def fit_pairs(self, X: Any, pairs: Any, scores: Any = None) -> Self:
        """Bring the rows of each pair together, such as a question and its duplicate.

        Parameters
        ----------
        X : array or frame of shape (n_rows, n_features)
        pairs : array of int, of shape (n_pairs, 2)
            Positions in X, with the query first.
        scores : array of shape (n_pairs,), optional
            Each pair's similarity: 0 and 1, -1 and 1, or graded. By default all are similar.

        Returns
        -------
        self
        """
        rows, names = find_vectors(_as_vector_table(X))
        indices, grades = check_pairs(pairs, scores, len(rows))
        self._set_record(self._fit(rows, names, Judgements(indices, grades, len(rows), len(rows))))
        return self

    def fit_triplets(self, X: Any, triplets: Any) -> Self:
        """Bring row i nearer to row j than to row k, for each triplet (i, j, k).

        Parameters
        ----------
        X : array or frame of shape (n_rows, n_features)
        triplets : array of int, of shape (n_triplets, 3)
            Positions in X.

        Returns
        -------
        self
        """
        rows, names = find_vectors(_as_vector_table(X))
        supervision = Judgements.of_triplets(check_triplets(triplets, len(rows)), len(rows))
        self._set_record(self._fit(rows, names, supervision))
        return self

    def transform(self, X: Any) -> Any:
        """Return the adapted rows, for any index by cosine, inner product or Euclidean distance.

        Parameters
        ----------
        X : array or frame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of float32, of shape (n_rows, n_components)
            Each row has unit length.
        """
        record = self._fitted()
        with threads(self.n_jobs) as pool:
            return record.adaptation.transform(record.vectors(_as_vector_table(X)), pool)

    def add_rows(
        self, X: Any, y: Any = None, *, carry: Any = None, existing: str | None = None
    ) -> Self:
        """Store rows for `similar` to search among. Of the fits, only `fit_queries` stores rows.

        Parameters
        ----------
        X : array or frame of shape (n_rows, n_features)
            A frame's index gives the rows' ids.
        y : array of shape (n_rows,), optional
            Labels to show.
        carry : list of str or frame, optional
            Other columns to show and to filter by, as in `FARMClassifier.fit`.
        existing : {"skip", "replace", "keep"}, optional
            As in `FARMClassifier.add_rows`.

        Returns
        -------
        self
        """
        X, y, carry = in_memory(X, y, carry)
        record = self._fitted()
        table = _as_vector_table(X)
        addition = Addition(table, record.query_ids(X, table), y, None, carry)
        with threads(self.n_jobs) as pool:
            edit = plan_addition(record, addition, existing, pool)
        apply_edit(self, edit, relearn=False)
        return self

    def remove_rows(self, ids: Any, *, relearn: bool = True) -> Self:
        """Delete stored rows. The map is not refitted, since its training examples are not stored.

        Parameters
        ----------
        ids : id or list of ids
        relearn : bool, default=True
            If False, give no warning that the map is not refitted.

        Returns
        -------
        self
        """
        apply_edit(self, plan_removal(self._fitted(), ids), relearn)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names for the output of `transform`: ``farm0``, ``farm1``, ...

        Parameters
        ----------
        input_features : array of str, optional
            Only checked against the names seen in ``fit``.

        Returns
        -------
        ndarray of str
        """
        count = len(self._fitted().adaptation.offset)
        input_names(self, input_features)
        return output_names(count)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_record")

    def _fitted(self) -> Adapter:
        """Return the record, or raise a NotFittedError."""
        check_is_fitted(self)
        return self._record

    def _fit(
        self,
        rows: Array,
        names: tuple[str, ...],
        supervision: SameClass | Judgements,
        queries: Array | None = None,
    ) -> Adapter:
        """Return the record of a fit, and warn if it leaves the embeddings as they are."""
        n_components = checked_parameters(self)["n_components"]
        if n_components == "auto" or (n_components or 0) > rows.shape[1]:
            raise InputError(
                f"n_components={n_components!r}, but the rows have {rows.shape[1]} feature(s). "
                "Give at most that many, or None."
            )
        with threads(self.n_jobs) as pool:
            training_rows = TrainingRows.of(rows, queries, pool)
            seed = draw_seed(self.random_state)
            adaptation = fit_adaptation(
                training_rows, supervision, n_components, seed, pool, self.effort
            )
        _warn_unless_better(adaptation)
        return Adapter(adaptation, names)

    def _set_record(self, record: Adapter) -> None:
        """Hold a record that was fitted, loaded or edited, and set the attributes from it."""
        adaptation = record.adaptation
        self._record = record
        self.n_features_in_ = len(adaptation.matrix)
        self.components_ = adaptation.matrix.T
        self.offset_ = adaptation.offset
        self.strength_ = adaptation.strength
        self.scores_ = dict(zip(("raw", "adapted"), adaptation.scores, strict=True))
        self.__dict__.pop("feature_names_in_", None)
        if len(record.names) == self.n_features_in_:
            self.feature_names_in_ = np.array(record.names, dtype=object)


def _warn_unless_better(adaptation: Adaptation) -> None:
    """Warn if the held-out search does not show that the map beats the raw embeddings."""
    raw, adapted = adaptation.scores
    n_inputs, n_components = adaptation.matrix.shape
    outcome = "only reduced in dimension" if n_components < n_inputs else "left as they are"
    if np.isnan(raw):
        warn(f"There are too few examples to validate a search on, so the rows are {outcome}.")
    elif not adaptation.strength:
        warn(
            "Adapted embeddings did not clearly beat the raw ones in a held-out search "
            f"({adapted:.3f} against {raw:.3f}), so they are {outcome}."
        )
    elif adapted < raw:
        warn(
            f"Reduced to {n_components:,} dimensions, the embeddings do worse than the raw ones "
            f"in a held-out search ({adapted:.3f} against {raw:.3f}). Keep more dimensions."
        )


def _as_vector_table(X: Any) -> Table:
    """Read X as a table, where a series of vectors is one column."""
    if isinstance(X, pd.Series) and X.dtype.kind == "O":
        X = X.to_frame()
    return as_table(X)


def _without_carried(table: Table, carry: Any) -> Table:
    """Leave out the columns that ``carry`` names, if it is names and not data."""
    names = [carry] if isinstance(carry, str) else carry
    if not isinstance(names, list | tuple | pd.Index):
        return table
    return table.select(~np.isin(table.names, [str(name) for name in names]))


def _query_vectors(table: Table, names: tuple[str, ...], width: int) -> Array:
    """Return the queries' embeddings, in the order of the documents' columns if they have those."""
    if names and set(names) <= set(table.names):
        table = table.select([table.names.index(name) for name in names])
    rows, _ = find_vectors(table)
    if rows.shape[1] != width:
        raise InputError(
            f"The queries have {rows.shape[1]} dimensions, and the documents {width}. Embed both "
            "with the same model."
        )
    return rows


def _supervision_from_target(y: Any, n_rows: int) -> SameClass:
    """Treat rows as similar if they share a class, or if their numbers are close in rank."""
    if n_rows == 1:
        raise InputError("X has 1 sample (one row), and at least two are needed.")
    if holds_numbers(y):
        return CloseRanks.from_numbers(np.arange(n_rows), as_numbers(y, n_rows, "FARMAdapter"))
    codes, labels = distinct_labels(y, n_rows)
    if len(labels) in (1, n_rows):
        what = "only one class" if len(labels) == 1 else "no label twice"
        raise InputError(
            f"The target has {what}. An adapter needs both similar and dissimilar rows."
        )
    return SameClass(np.arange(n_rows), codes)
