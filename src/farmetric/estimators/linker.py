"""`FARMLinker` finds the records that describe the same entity, in two tables or within one."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from farmetric._core.errors import InputError, Option
from farmetric._core.wording import quote_list
from farmetric.data.files.names import fold_name, match_column, match_columns
from farmetric.data.lazy import in_memory, is_dask
from farmetric.estimators.parameters import checked_parameters, is_integer
from farmetric.estimators.progress import progress
from farmetric.linkage.comparison.columns import ComparedColumn
from farmetric.linkage.comparison.pairing import ColumnPairer
from farmetric.linkage.decisions import Decider
from farmetric.linkage.fit import N_STEPS, LinkerFit
from farmetric.linkage.labels import PairLabels, labelled_rows, resolve_labels
from farmetric.linkage.model import Linker
from farmetric.linkage.records import Records, without_nested_columns
from farmetric.linkage.results import Results
from farmetric.numerics.threads import threads

# Each column has several views, and the classifier's time is cubic in their number.
MAX_COLUMNS = 200


class FARMLinker(BaseEstimator):  # type: ignore[misc]
    """Link the records of two tables, or find the duplicates in one, with or without labels.

    It learns which columns matter and how to compare them, and needs no blocking rules.

    Parameters
    ----------
    id : str or pair of str, optional
        The id column, or the left table's and the right's. It is not compared. By default it is a
        column of distinct values named id, or a first one named like an id, or else the index.
    drop : sequence of str, default=()
        The columns not to compare or to save. The results of a fit still show them.
    compare : dict, optional
        By left column, the right one to compare it with. The others are paired by their names, and
        then by the words that they hold.
    threshold : float, default=0.5
        The minimum match probability. Within one table, it is the minimum mean probability between
        two clusters that are merged.
    one_to_one : bool, default=False
        Whether a record of either table has at most one match.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        The number of threads, by default one for each core. It changes no result.
    verbose : bool or "auto", default="auto"
        Whether to show a progress bar. "auto" shows one on a terminal, after two seconds.

    Attributes
    ----------
    matches_ : DataFrame
        The matched pairs: "left" and "right" (their ids), "probability", and both records. For one
        table these are the compared pairs within each entity, which need not be all.
    entities_ : DataFrame
        For one table only: every record, with its "entity" and a "probability".
    columns_ : DataFrame
        Each compared column's kind and importance, and the measures that it is compared by.
    scores_ : dict or None
        With labels, the held-out "precision" and "recall", and the counts behind them.

    Examples
    --------
    >>> import pandas as pd
    >>> left = pd.DataFrame({"name": ["Ada Lovelace", "Alan Turing", "Emmy Noether"]})
    >>> right = pd.DataFrame({"name": ["TURING, Alan", "Kurt Gödel", "Ada Lovelase"]})
    >>> FARMLinker().fit(left, right).matches_[["left", "right"]].values.tolist()
    [[0, 2], [1, 0]]
    """

    def __init__(
        self,
        *,
        id: str | Sequence[str] | None = None,
        drop: Sequence[str] = (),
        compare: Mapping[str, str] | None = None,
        threshold: float = 0.5,
        one_to_one: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool | str = "auto",
    ) -> None:
        self.id = id
        self.drop = drop
        self.compare = compare
        self.threshold = threshold
        self.one_to_one = one_to_one
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, left: Any, right: Any = None, *, pairs: Any = None) -> Self:
        """Link the records.

        Parameters
        ----------
        left : data frame
        right : data frame, optional
            Without it, duplicates are found within ``left``.
        pairs : data frame or list of tuples, optional
            The labels: two ids, and optionally "match" as 0 or 1. Rows with an empty "match" are
            skipped, so the result of `review` can be passed once some of it is filled in.

        Returns
        -------
        self
        """
        checked_parameters(self)
        if right is None:
            self._refuse_options_of_two_tables()
        left_records, right_records = self._records(left, right)
        if len(left_records) + len(right_records or ()) < 2:
            raise InputError("The table has one record, so it has no duplicates.")

        fit = LinkerFit(
            left_records,
            right_records,
            self._compared_columns(left_records, right_records),
            self._labels(pairs, left_records, right_records),
            self._decider(),
            seed=int(check_random_state(self.random_state).randint(2**31)),
        )
        with threads(self.n_jobs) as pool, progress(self.verbose, "Linking", N_STEPS) as advance:
            self._record = fit.run(pool, advance)
        self._results = Results(self._record, left_records, right_records or left_records)
        return self

    @property
    def matches_(self) -> pd.DataFrame:
        return self._fitted_results().matches()

    @property
    def entities_(self) -> pd.DataFrame:
        results = self._fitted_results()
        if results.linker.right is not None:
            raise AttributeError("Only a fit to one table has entities_. Two have matches_.")
        return results.entities()

    @property
    def columns_(self) -> pd.DataFrame:
        return self._fitted_results().columns()

    @property
    def scores_(self) -> dict[str, Any] | None:
        scores = self._fitted_results().linker.held_out
        return None if scores is None else scores.to_dict()

    def review(self, n_pairs: int = 100) -> pd.DataFrame:
        """Return the pairs to label next (active learning), the most informative first.

        Parameters
        ----------
        n_pairs : int, default=100

        Returns
        -------
        DataFrame
            The pairs side by side, with an empty column "match" to fill in with 0 or 1.
        """
        if not (is_integer(n_pairs) and n_pairs > 0):
            raise InputError(f"n_pairs must be a positive integer, not {n_pairs!r}.")
        seed = int(check_random_state(self.random_state).randint(2**31))
        return self._fitted_results().review(n_pairs, seed)

    def explain(self, left: Any, right: Any) -> pd.DataFrame:
        """Show by column why two records are near or far.

        Parameters
        ----------
        left, right : id
            The ids of any two records of the fit.

        Returns
        -------
        DataFrame
            Each column's two cells, and its "effect": how much farther apart the records would be
            if one were empty. Its ``attrs`` hold the "distance", whether they are a "match", and
            the "probability", which is None for a pair that is improbable or was no candidate.
        """
        return self._fitted_results().explanation(left, right)

    def match(self, X: Any) -> Any:
        """Match new records against the right table, or against the only one.

        Parameters
        ----------
        X : data frame
            It needs the compared columns of either table. A Dask frame is matched lazily.

        Returns
        -------
        DataFrame
            As ``matches_``, with the new records on the left, and a Dask frame if X is one. If the
            fit was to one table, it also has the stored record's "entity".
        """
        results = self._fitted_results()
        checked_parameters(self)
        id_columns = [*self._id_columns(), results.left.ids.name, results.right.ids.name]
        id_names = [str(name) for name in id_columns if name is not None]
        match = partial(_match, id_names=id_names, decider=self._decider())
        if not is_dask(X):
            return match(X, results, n_jobs=self.n_jobs)
        if self.one_to_one:
            raise InputError(
                Option("one_to_one"),
                " needs all the new records at once. Compute the Dask frame, or turn that off.",
            )
        if not (
            X.known_divisions or set(map(fold_name, X.columns)) & set(map(fold_name, id_names))
        ):
            raise InputError(
                "The Dask frame has no column of ids, and its index may start again in each "
                "partition. Name such a column with set_params(id=...), or set an index."
            )
        from dask.delayed import delayed

        match = partial(match, n_jobs=1)
        # As one task, the linker travels to each worker once.
        shared = delayed(results, traverse=False)
        return X.map_partitions(match, shared, meta=match(X._meta, results)).clear_divisions()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_record")

    def _set_record(self, record: Linker) -> None:
        """Make this the fitted estimator of a record from a model file."""
        self._record = record
        self._results = Results(record, *record.tables)

    def _fitted_results(self) -> Results:
        check_is_fitted(self)
        return self._results

    def _decider(self) -> Decider:
        return Decider(float(self.threshold), bool(self.one_to_one))

    def _id_columns(self) -> tuple[str | None, str | None]:
        if self.id is None or isinstance(self.id, str):
            return self.id, self.id
        if not isinstance(self.id, Sequence) or len(self.id) != 2:
            raise InputError(f"id must be a column, or one for each table, not {self.id!r}.")
        return self.id[0], self.id[1]

    def _records(self, left: Any, right: Any = None) -> tuple[Records, Records | None]:
        """Take one table or two apart into ids and other columns."""
        left_id, right_id = self._id_columns()
        dropped = [name for names in self._dropped() for name in names.split(",")]
        if right is None:
            return Records.of(left, left_id, "the table", dropped), None
        left_records = Records.of(left, left_id, "the left table", dropped)
        return left_records, Records.of(right, right_id, "the right table", dropped)

    def _dropped(self) -> list[str]:
        return [self.drop] if isinstance(self.drop, str) else list(map(str, self.drop))

    def _refuse_options_of_two_tables(self) -> None:
        for option in ("compare", "one_to_one"):
            if getattr(self, option):
                raise InputError(Option(option), " is for linking two tables, and there is one.")

    def _compared_columns(self, left: Records, right: Records | None) -> tuple[ComparedColumn, ...]:
        """Drop the unwanted columns, and pair the others."""
        frames = [left.frame, (right or left).frame]
        id_names = [str(records.ids.name) for records in (left, right or left) if records.ids.name]
        names = list(dict.fromkeys([*frames[0], *frames[1], *id_names]))
        dropped = set(map(fold_name, match_columns(names, self._dropped())))
        left_frame, right_frame = (
            without_nested_columns(
                frame[[name for name in frame if fold_name(name) not in dropped]]
            )
            for frame in frames
        )
        widths = (left_frame.shape[1], right_frame.shape[1])
        if not 0 < min(widths) <= max(widths) <= MAX_COLUMNS:
            raise InputError(
                f"A table has {min(widths) and max(widths)} columns to compare, besides its ids. "
                f"It needs from 1 to {MAX_COLUMNS}: see ",
                Option("drop"),
                ".",
            )
        partners = {
            match_column(left_frame, name): match_column(right_frame, partner)
            for name, partner in (self.compare or {}).items()
        }
        if len(set(partners.values())) < len(partners):
            raise InputError(
                Option("compare"),
                f" pairs a right column twice: {quote_list(partners.values())}. Pair it once. The "
                "other left column still counts, as a part of the whole record.",
            )
        return ColumnPairer().pair(left_frame, None if right is None else right_frame, partners)

    def _labels(self, pairs: Any, left: Records, right: Records | None) -> PairLabels:
        [pairs] = in_memory(pairs)
        if pairs is None or len(pairs) == 0:
            return PairLabels.none(len(left) + len(right or ()))
        frame = pairs.to_pandas() if hasattr(pairs, "to_pandas") else pd.DataFrame(pairs)
        rows = labelled_rows(frame.rename(columns=str))
        return resolve_labels(rows, left.ids, right and right.ids, self.one_to_one)


def _match(
    X: Any, results: Results, id_names: list[str], decider: Decider, n_jobs: int | None
) -> pd.DataFrame:
    with threads(n_jobs) as pool:
        return results.new_matches(Records.of_new(X, id_names), decider, pool)
