"""A fitted record says what it can do by the small base classes that it inherits.

A *record* is the frozen dataclass that holds all that an estimator has learned. `FARM` and `FARMCV`
have none, so None stands for them. A *capability* is one of the classes below. They have no
dataclass fields, so a model file does not know of them.

=============  =====  =======  ===========  =======  =========
Capability     Model  Compact  TableMetric  Adapter  Selection
=============  =====  =======  ===========  =======  =========
`HasColumns`   yes    yes      yes                   yes
`ReadsRows`    yes    yes      yes          yes
`Predicts`     yes    yes
`Embeds`       yes             yes          yes
`HoldsData`    yes             yes          yes
`StoresRows`   yes             yes          yes
`StoresTable`  yes             yes
=============  =====  =======  ===========  =======  =========

A `Linker` has `HoldsData` alone.

A front end should never ask which record it has. It does one of three things instead.

1. If it cannot go on without a capability, it calls `require_capability` once, where it opens the
   model, and passes the typed result on. For all the capabilities together, it asks for `Model`::

       record = require_capability(saved.record, Predicts, "this command", saved.name, saved.path)
       record = saved.require(Predicts)                    # the same, for a model file
       record = record_with(estimator, Predicts, "plot")   # estimators.questions.records

2. If it only needs a value that differs between records, it reads a member of the capability:
   `id_column`, `n_learned`, `part_shares`, `fit_arguments`, `ranked_names`, `has_numeric_labels`,
   `positive_label`, `with_default_time`, `embed` and so on. `SavedModel` has the names and kinds of
   the input columns, since `FARM` has those too. If the member that you need is missing, add it
   here.
3. If a feature is optional, such as a page that only some models have, it tests the capability:
   ``isinstance(record, StoresRows)``. That costs a fraction of a microsecond.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array, Floats
from farmetric._core.errors import InputError, Message, Option
from farmetric.data.fit_arguments import FitArguments
from farmetric.data.row_store import RowStore
from farmetric.data.tables import StoredRows, Table
from farmetric.data.tables.reader import Cells
from farmetric.metric.distance import Metric
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.predictor.columns.profile import Profile
from farmetric.predictor.columns.record import Columns, Selection
from farmetric.predictor.targets import Target

Capability = TypeVar("Capability")


@dataclass(frozen=True)
class Refusal:
    """A refusal tells the user what a kind of record cannot do, and what would do it.

    Attributes
    ----------
    for_file : str
        The text after "m.farm holds". It may use ``{estimator_name}`` and ``{action}``.
    for_estimator : str
        The advice that ends a TypeError.
    """

    for_file: str = Message(
        "a {estimator_name}, which has no labelled rows and supports only `transform` and "
        "`inspect`. Use `farmetric fit`, or `farmetric metric` without ",
        Option("scheduler"),
        ".",
    )
    for_estimator: str = (
        "Fit one, or give the result of `transform` to NearestNeighbors or any model."
    )


def require_capability(
    record: object,
    capability: Callable[..., Capability],
    action: str,
    estimator_name: str,
    source: str | None = None,
) -> Capability:
    """Return the record as the capability's type, or raise an error that says what would serve.

    Parameters
    ----------
    record : fitted record or None
    capability : class
        A class of this module, or `Model`. It is annotated as a callable because mypy takes no
        abstract class for a ``type``.
    action : str
        What needs the capability: "this command", an option, or the name of a Python function.
    estimator_name : str
        The name of the class of the record's estimator.
    source : str, optional
        What to call the record's file, such as its path. Leave it out for an estimator.

    Raises
    ------
    InputError
        If the record lacks the capability, and has a ``source``.
    TypeError
        If the record lacks the capability, and has no ``source``.
    """
    if isinstance(record, cast(type, capability)):
        return cast(Capability, record)
    refusal: Refusal = getattr(record, "refusal", Refusal())
    if source is None:
        raise wrong_estimator(action, estimator_name, refusal.for_estimator)
    contents = refusal.for_file.format(estimator_name=estimator_name, action=action)
    raise InputError(f"{source} holds ", contents)


def wrong_estimator(function: str, estimator_name: str, advice: str) -> TypeError:
    """Return the error for an object that a public function cannot work with."""
    return TypeError(
        f"{function} needs a FARMClassifier or FARMRegressor, not a {estimator_name}. {advice}"
    )


@dataclass(frozen=True)
class InputColumns:
    """These are the columns of a model's training table.

    Attributes
    ----------
    kinds : dict of str
        By name and in the table's order, the kind that each column was read as.
    needed : tuple of str
        The columns that the model uses.
    is_named : bool
        Whether the table had names. If not, they are ``x0``, ``x1`` and so on.
    """

    kinds: dict[str, str]
    needed: tuple[str, ...]
    is_named: bool

    @classmethod
    def of(cls, columns: Columns) -> Self:
        """Describe the input of a record that `HasColumns`."""
        kinds = dict(zip(columns.schema.names, columns.schema.kinds, strict=True))
        return cls(kinds, columns.encoding.names, columns.encoding.named)


class HasColumns(ABC):
    """The record was fitted on a raw table, and has typed, ranked and selected its ``columns``."""

    columns: Columns


# A registered class inherits nothing, so `HasColumns` must have no member that `Selection` lacks.
HasColumns.register(Selection)


class ReadsRows(ABC):
    """The record answers questions about new rows, and names them as it names its own.

    Attributes
    ----------
    refusal : Refusal
        What `require_capability` says of this kind of record.
    reads_embeddings : bool
        Whether each row is one embedding, whose columns need not have the names of training.
    """

    refusal: ClassVar[Refusal]
    reads_embeddings: ClassVar[bool] = False

    @property
    @abstractmethod
    def id_column(self) -> str | None:
        """Return the name of the column that holds the rows' ids, if there is one."""

    @abstractmethod
    def query_ids(self, X: Any, table: Table) -> pd.Index:
        """Return the ids of the new rows in X, which ``table`` holds too."""

    def with_default_time(self, table: Table, quiet: bool = True) -> Table:
        """Fill in a missing time column with the latest training time, if the model reads one."""
        return table


class Predicts(ReadsRows, HasColumns):
    """The record predicts a target.

    Attributes
    ----------
    target : Target
    sizes : ndarray of int
        The number of rows in each class. For a number, its one entry counts all the rows.
    profile : Profile or None
        The training distribution of each kept column, by which drift is detected.
    time_column : str or None
        The name of the kept column that holds the time.
    """

    target: Target
    sizes: Array
    profile: Profile | None
    time_column: str | None

    @property
    @abstractmethod
    def n_learned(self) -> int:
        """Return the number of rows that it has learned from."""

    @property
    @abstractmethod
    def cost(self) -> int:
        """Estimate the work of one prediction, as a number of array cells that it visits."""

    @property
    def n_neighbors(self) -> int:
        """Return the number of neighbours behind a prediction, which is 0 without stored rows."""
        return 0

    @property
    def importance_loss(self) -> str:
        """Name the loss by whose rise the permutation importances were measured."""
        return "held-out loss"

    @property
    def undisclosed_columns(self) -> tuple[str, ...]:
        """Return the columns that it leaves out because they identify subjects."""
        return ()

    @abstractmethod
    def part_shares(self) -> dict[str, float]:
        """Return each part's share of the stack by name, or nothing if there is no stack."""

    @abstractmethod
    def read_blocks(self, table: Table, quiet: bool = False) -> Iterator[tuple[slice, Cells]]:
        """Parse the rows in blocks that fit in memory. Unless ``quiet``, warn of drift."""

    @abstractmethod
    def predict_table(
        self, table: Table, pool: ThreadPool, coverage: float | None, with_novelty: bool
    ) -> tuple[Array, Array, Array | None]:
        """Predict every row of a table.

        Returns
        -------
        values : ndarray of shape (n_rows, n_classes) or (n_rows, 1)
            The probabilities of the sorted classes, or the estimates.
        ranges : ndarray of shape (n_rows, 2) or (n_rows, 0)
            There are no columns without a ``coverage``, or if the target has no ranges.
        novelty : ndarray of shape (n_rows,) or None
            None unless it is asked for, and there are stored rows to measure it by.
        """

    def far_columns(self, table: Table) -> Array:
        """Return for each row the name of a column far outside its training range, or None."""
        names = np.full(table.n_rows, None, object)
        for block, cells in self.read_blocks(table, quiet=True):
            names[block] = self.columns.far_columns(cells, self.profile, self.time_column)
        return names


class Embeds(ReadsRows):
    """The record maps rows to a learned space, in which the Euclidean distance is its metric."""

    @abstractmethod
    def embed(self, table: Table, pool: ThreadPool = SERIAL) -> Array:
        """Return the rows in the learned space, as float32 of shape (n_rows, n_dimensions)."""


class HoldsData:
    """The record holds some of its user's rows, so a new file of it is private to its owner."""


class StoresRows(Embeds, HoldsData):
    """The record holds rows, which can be searched, added and removed.

    Attributes
    ----------
    row_store : RowStore or None
        It is None only for an adapter that holds no rows yet.
    min_rows : int
        The fewest rows that a removal may leave.
    caveat_on_addition : str or None
        What has not learned from rows that were added without a refit, if that needs saying.
    caveat_on_removal : str
        What still depends on rows that were removed without a refit.
    """

    min_rows: ClassVar[int]
    caveat_on_addition: ClassVar[str | None] = None
    caveat_on_removal: ClassVar[str]

    row_store: RowStore | None

    @property
    def id_column(self) -> str | None:
        if self.row_store is None or self.row_store.ids is None:
            return None
        return self.row_store.ids.names[0]

    @property
    @abstractmethod
    def fit_arguments(self) -> FitArguments:
        """Return the arguments of the fit besides X and y, for the rows that it stores."""

    @property
    @abstractmethod
    def has_numeric_labels(self) -> bool:
        """Tell whether the stored rows' labels are quantities, which have a mean."""

    @abstractmethod
    def with_row_numbers(self, numbers: Any) -> Self:
        """Return the record with these numbers as the ids of its stored rows."""

    def ranked_names(self) -> list[str]:
        """Return the names of the stored input columns, the most important first."""
        return []

    def positive_label(self) -> Any:
        """Return the label of the positive class, or None if there is none."""
        return None

    def has_learned_from(self, rows: Array) -> bool:
        """Tell whether the fit may have used any of the stored rows at these positions."""
        return len(rows) > 0

    def why_no_refit(self) -> str | None:
        """Return why this record could not be refitted even to all its rows, or None."""
        return None


class StoresTable(StoresRows, HasColumns):
    """The record holds its training table, and a metric over the table's encoded columns.

    Attributes
    ----------
    metric : Metric
    points : ndarray of shape (n_rows, n_dimensions)
        The stored rows in the learned space.
    rows : StoredRows
        Their kept columns, as they were given.
    ids : StoredRows or None
        Their ids, or None if they go by position.
    target : Target or None
        It is None for a metric that learned from comparisons.
    carried : StoredRows or None
        The columns that are stored only to be shown.
    """

    min_rows = 2
    caveat_on_removal = (
        "What it learned from the removed rows remains, including the names of categories and "
        "the extreme values that only they had."
    )

    metric: Metric
    points: Floats
    rows: StoredRows
    ids: StoredRows | None
    target: Target | None
    carried: StoredRows | None

    @cached_property
    def row_store(self) -> RowStore:  # type: ignore[override]
        return RowStore(self.points, self.ids, self.stored_labels(), self.rows, self.carried)

    def stored_labels(self) -> Array | None:
        """Return each stored row's target as it was given, or None if there are no targets."""
        return None if self.target is None else self.target.values_as_given(np.arange(self.n_rows))

    @property
    def id_column(self) -> str | None:
        # This does not build the `row_store`, which copies every row's label.
        return None if self.ids is None else self.ids.names[0]

    @property
    def row_ids(self) -> pd.Index:
        return self.row_store.row_ids

    @property
    def n_rows(self) -> int:
        """Return the number of stored rows."""
        return len(self.points)

    @property
    @abstractmethod
    def n_learned(self) -> int:
        """Return the number of rows that it has learned from."""

    @property
    def has_numeric_labels(self) -> bool:
        return self.target is not None and not self.target.has_classes

    @abstractmethod
    def embed(self, table: Table, pool: ThreadPool = SERIAL, quiet: bool = False) -> Array:
        """Return the rows in the learned space. Unless ``quiet``, warn of unexpected cells."""

    def query_ids(self, X: Any, table: Table) -> pd.Index:
        return self.columns.query_ids(self.ids, X, table)

    def kept_kinds(self) -> list[str]:
        """Return the kind of each kept column."""
        return [self.columns.schema.kinds[source] for source in self.columns.encoding.sources]

    def columns_stored_as_text(self) -> list[str]:
        """Name the booleans and numbers that are stored as text, which no notation converts."""
        reader = self.columns.encoding.reader
        # Only the stored rows of a frame have ``columns``.
        columns = zip(reader.names, reader.columns, self.rows.columns, strict=False)
        return [
            name
            for name, column, cells in columns
            if column.kind in ("boolean", "number")
            and any(isinstance(label, str) for label in cells.labels or ())
        ]

    def ranked_names(self) -> list[str]:
        encoding = self.columns.encoding
        order = np.argsort(-self.columns.importances[encoding.sources], kind="stable")
        return [encoding.names[position] for position in order]

    def positive_label(self) -> Any:
        return None if self.target is None else self.target.positive_label()
