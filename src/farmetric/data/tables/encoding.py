"""Fit the map from a table's columns to centred, scaled inputs, and apply it to new rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from farmetric._core.array_checks import are_indices, require
from farmetric._core.arrays import Indices
from farmetric._core.errors import InputError
from farmetric._core.wording import quote_list
from farmetric.data.tables.categories import count_levels, fit_one_hot
from farmetric.data.tables.cells import canonical_text, declared_order
from farmetric.data.tables.embedding_encoders import (
    CoordinateEncoder,
    TextEncoder,
    VectorEncoder,
    find_embeddings,
)
from farmetric.data.tables.encoders import (
    BooleanEncoder,
    CategoryEncoder,
    DateEncoder,
    Encoder,
    LevelEncoder,
    NumberEncoder,
    RankEncoder,
    SparseEncoder,
)
from farmetric.data.tables.matrix import as_slice
from farmetric.data.tables.notation import Notation, apply_notations
from farmetric.data.tables.reader import Cells, TableReader
from farmetric.data.tables.schema import Schema
from farmetric.data.tables.sentences import SentenceModel
from farmetric.data.tables.special_values import SpecialValueEncoder
from farmetric.data.tables.table import Table, as_positions


@dataclass(frozen=True, eq=False)
class Encoding:
    """An encoding turns the needed columns of a table into inputs. Build one with `fit_encoding`.

    The inputs are in the order of their columns, whichever encoder makes them.

    Attributes
    ----------
    n_columns : int
        The width of the training table.
    named : bool
        Whether the training table had names.
    sources : ndarray of int
        The positions in the training table of the needed columns, ascending.
    names : tuple of str
        The names of the needed columns.
    encoders : tuple of Encoder
        The encoders. Each needed column belongs to exactly one.
    notations : tuple of Notation
        How the training table's numbers and dates were written.
    """

    n_columns: int
    named: bool
    sources: Indices
    names: tuple[str, ...]
    encoders: tuple[Encoder, ...]
    notations: tuple[Notation, ...] = ()

    @cached_property
    def groups(self) -> Indices:
        """Return, for each input, the position of its column in the training table; ascending."""
        return np.sort(np.concatenate([encoder.groups for encoder in self.encoders]))

    @cached_property
    def embeddings(self) -> list[Indices]:
        """Return, for each text or embedding, the positions of its inputs."""
        return [
            np.flatnonzero(np.isin(self.groups, encoder.columns))
            for encoder in self.encoders
            if encoder.is_embedding
        ]

    @cached_property
    def is_tabular_input(self) -> NDArray[np.bool_]:
        """Return a mask of the inputs that belong to no text or embedding."""
        mask = np.ones(len(self.groups), bool)
        for inputs in self.embeddings:
            mask[inputs] = False
        return mask

    @cached_property
    def rising(self) -> NDArray[np.bool_]:
        """Return a mask of the inputs that increase with their column's value."""
        mask = np.zeros(len(self.groups), bool)
        for encoder, inputs in zip(self.encoders, self._input_positions, strict=True):
            mask[inputs] = encoder.rising
        return mask

    @cached_property
    def level_counts(self) -> Indices:
        """Return each input's number of levels, which is 0 unless `with_levels` made the input."""
        counts = np.zeros(self.n_columns, np.intp)
        for encoder in self.encoders:
            if isinstance(encoder, LevelEncoder):
                counts[encoder.columns] = len(encoder.one_hot.levels)
        return counts[self.groups]

    @property
    def sparse(self) -> bool:
        """Tell whether the training table was sparse."""
        return isinstance(self.encoders[0], SparseEncoder)

    @property
    def style(self) -> str:
        """Return the style with which `fit_encoding` gives its numbers these inputs."""
        has_ramps = False
        for encoder in self.encoders:
            numeric = encoder.numbers if isinstance(encoder, SpecialValueEncoder) else encoder
            if not isinstance(numeric, NumberEncoder):
                continue
            ramped = _columns_with_form(numeric, "ramp")
            if ramped & _columns_with_form(numeric, "score"):
                return "both"
            if ramped:
                has_ramps = True
        return "piecewise" if has_ramps else "plain"

    @cached_property
    def reader(self) -> TableReader:
        """Return the reader of the needed columns."""
        # Bring the columns from the order of the encoders into that of the training table.
        by_encoder = [column for encoder in self.encoders for column in encoder.column_readers]
        order = np.concatenate([indices for indices, _ in self._layout]).argsort()
        columns = [by_encoder[index] for index in order.tolist()]

        notations = {
            int(self.sources.searchsorted(notation.source)): notation
            for notation in self.notations
            if notation.source in self.sources
        }
        for index, notation in notations.items():
            columns[index] = replace(columns[index], zone=notation.zone)
        return TableReader(self.names, tuple(columns), notations)

    def check(self) -> None:
        """Raise a ValueError unless its arrays are consistent."""
        n_needed = len(self.names)
        require(
            n_needed
            and are_indices(self.sources, self.n_columns, n_needed)
            and (np.diff(self.sources) > 0).all(),
            "the encoded columns",
        )
        for encoder in self.encoders:
            encoder.check()
        encoded = np.sort(np.concatenate([encoder.columns for encoder in self.encoders]))
        with_inputs = np.unique(self.groups)
        require(
            np.array_equal(encoded, self.sources) and np.array_equal(with_inputs, self.sources),
            "the encoded inputs",
        )

    def keep(self, sources: ArrayLike) -> "Encoding":
        """Return the encoding of only these columns of the training table (positions or a mask).

        Its inputs are those of this one where ``np.isin(self.groups, sources)``.
        """
        wanted = np.isin(self.sources, as_positions(sources))
        if not wanted.any():
            raise InputError("None of these columns is encoded; keep at least one that is.")
        encoders = []
        for encoder in self.encoders:
            mask = wanted[self.sources.searchsorted(encoder.columns)]
            if mask.any():
                encoders.append(encoder.keep(mask))
        names = tuple(self.names[index] for index in np.flatnonzero(wanted).tolist())
        return replace(self, sources=self.sources[wanted], names=names, encoders=tuple(encoders))

    def with_levels(self) -> "Encoding":
        """Return this encoding with each unordered category as one input: its level's index."""
        encoders = tuple(
            LevelEncoder(encoder.one_hot) if isinstance(encoder, CategoryEncoder) else encoder
            for encoder in self.encoders
        )
        return replace(self, encoders=encoders)

    def locate(self, table: Table, owner: str = "farmetric") -> Indices:
        """Return the position in `table` of each needed column; errors call the model `owner`.

        Columns are matched by name if both tables have names. If training had none, a table of
        another width may still name the needed columns ``x0``, ``x1``, ... Otherwise they are
        matched by position.
        """
        width = len(table.names)
        if table.named and (self.named or width != self.n_columns):
            positions = self._match_names(table.names)
            missing = [name for name in self.names if name not in positions]
            if not missing:
                return np.array([positions[name] for name in self.names], dtype=np.intp)
            if self.named:
                raise InputError(
                    f"The table lacks columns that the model needs: {quote_list(missing, 10)}. "
                    "Add them under these names."
                )
        if width != self.n_columns:
            raise InputError(
                f"X has {width} features, but {owner} is expecting {self.n_columns} features as "
                "input. Without names on both sides, pass the training columns in their order."
            )
        return self.sources

    def read(self, table: Table, positions: Indices, quiet: bool = True) -> Table:
        """Return the table with its text parsed as training's was. `positions` is from `locate`."""
        if not self.notations:
            return table
        position_of = dict(zip(self.sources.tolist(), positions.tolist(), strict=True))
        notations = {
            position_of[notation.source]: notation
            for notation in self.notations
            if notation.source in position_of
        }
        return apply_notations(table, notations, quiet)

    def transform(self, table: Table, owner: str = "farmetric", quiet: bool = False) -> Any:
        """Encode the rows of a table, each independently of the others.

        Parameters
        ----------
        table : Table
            Matched by name if it and the training table have names, otherwise by position.
        owner : str
            What error messages call the model.
        quiet : bool
            Give no warnings, as for the training rows, whose oddities are in the schema's notes.

        Returns
        -------
        ndarray or csr_array of float32
            Sparse if the training table was, whichever this one is.

        Warns
        -----
        TableWarning
            Once for each column with unseen categories or unreadable cells.
        """
        return self.encode(self.cells(table, owner, quiet))

    def cells(self, table: Table, owner: str = "farmetric", quiet: bool = True) -> Cells:
        """Read the needed columns, which is the first half of `transform`."""
        return self.reader.read(table, self.locate(table, owner), quiet)

    def encode(self, cells: Cells, levels: "Encoding | None" = None, values: Any = None) -> Any:
        """Turn cells into inputs, which is the second half of `transform`.

        If the encoding `levels` has already turned the same rows into `values`, pass both. Text
        and vectors, which are slow to encode, are then copied from there. Sparse `values` are
        returned as they are, since every encoding of a sparse table gives the same inputs.
        """
        if self.sparse:
            if levels is not None:
                return values
            indices, _ = self._layout[0]
            return self.encoders[0].encode(cells, indices)
        inputs = np.empty((cells.matrix.n_rows, len(self.groups)), np.float32)
        for encoder, (indices, destination) in zip(self.encoders, self._layout, strict=True):
            if levels is not None and isinstance(encoder, VectorEncoder):
                origin = as_slice(np.flatnonzero(levels.groups == encoder.source))
                inputs[:, destination] = values[:, origin]
            else:
                inputs[:, destination] = encoder.encode(cells, indices)
        return inputs

    def _match_names(self, names: tuple[str, ...]) -> dict[str, int]:
        """Map a table's names to their positions, and add the needed names that match loosely.

        A loose match has the same canonical text, as "2020.0" and "2020" do.
        """
        exact = {name: position for position, name in enumerate(names)}
        if all(name in exact for name in self.names):
            return exact
        canonical = {canonical_text(name): position for name, position in exact.items()}
        loose = {
            name: canonical[canonical_text(name)]
            for name in self.names
            if canonical_text(name) in canonical
        }
        return loose | exact

    @cached_property
    def _layout(self) -> list[tuple[Indices, Indices | slice]]:
        """Return for each encoder its columns among the needed ones, and its inputs among all."""
        return [
            (self.sources.searchsorted(encoder.columns), as_slice(inputs))
            for encoder, inputs in zip(self.encoders, self._input_positions, strict=True)
        ]

    @cached_property
    def _input_positions(self) -> list[Indices]:
        """Return for each encoder the positions of its inputs, once all are sorted by column."""
        groups = [encoder.groups for encoder in self.encoders]
        order = np.argsort(np.concatenate(groups), kind="stable")
        ends = np.cumsum([len(encoder_groups) for encoder_groups in groups])
        return np.split(np.argsort(order), ends[:-1])


def fit_encoding(
    table: Table,
    schema: Schema,
    style: str = "plain",
    text_encoder: SentenceModel | None = None,
    known: Encoding | None = None,
    counts: Mapping[int, Counter[str]] | None = None,
) -> Encoding:
    """Fit inputs to every column that the schema uses, with a variance of about 1 per column.

    Parameters
    ----------
    table : Table
        The table that the schema describes, or some of its rows.
    schema : Schema
    style : {"plain", "piecewise", "both"}
        Give a number one robust z-score, up to four ramps between its quartiles, or both.
        A sparse table, which ramps would fill, is always plain.
    text_encoder : SentenceModel, optional
        A sentence model for the columns of text.
    known : Encoding, optional
        An earlier encoding of this table. Its encoders of categories, text and vectors, which no
        style changes, are reused.
    counts : mapping, optional
        By position, the rows of each category in a longer table, of which this is a sample.

    Returns
    -------
    Encoding
    """
    if table.names != schema.names:
        raise InputError("The schema describes other columns; infer it from this table.")
    table = schema.read(table)
    sources = schema.used
    encoders: list[Encoder]
    if table.is_sparse:
        encoders = [SparseEncoder.fit(table, sources, style)]
    else:
        prefitted = _prefitted_encoders(known, counts or {})
        encoders = _fit_dense_encoders(table, schema, style, text_encoder, prefitted)
    return Encoding(
        n_columns=len(table.names),
        named=table.named,
        sources=sources,
        names=tuple(table.names[source] for source in sources.tolist()),
        encoders=tuple(encoders),
        notations=schema.notations,
    )


def _prefitted_encoders(
    earlier: Encoding | None, level_counts: Mapping[int, Counter[str]]
) -> dict[int, Encoder]:
    """Return by position the encoders that need no look at the table's rows."""
    encoders: dict[int, Encoder] = {}
    if earlier is not None:
        for encoder in earlier.encoders:
            if isinstance(encoder, CategoryEncoder | VectorEncoder):
                encoders[encoder.columns[0]] = encoder
    for source, counts in level_counts.items():
        encoders[source] = CategoryEncoder(fit_one_hot(source, counts))
    return encoders


def _fit_dense_encoders(
    table: Table,
    schema: Schema,
    style: str,
    text_encoder: SentenceModel | None,
    prefitted: Mapping[int, Encoder],
) -> list[Encoder]:
    """Fit the encoders of single columns and embeddings, then one to the rest of each kind."""
    kinds = np.array(schema.kinds, dtype=object)
    is_pending = np.ones(len(kinds), bool)
    encoders: list[Encoder] = []

    def pending(kind: str) -> Indices:
        return np.flatnonzero(is_pending & (kinds == kind))

    def add(encoder: Encoder) -> None:
        encoders.append(encoder)
        is_pending[encoder.columns] = False

    for source in pending("category").tolist():
        column = table.column(source)
        if not declared_order(column):
            add(prefitted.get(source) or CategoryEncoder(fit_one_hot(source, count_levels(column))))
    for source in pending("text").tolist():
        add(prefitted.get(source) or TextEncoder.fit(table, source, text_encoder))
    for source in pending("vector").tolist():
        add(prefitted.get(source) or VectorEncoder.fit(table, source))
    for source, codes in schema.special:
        add(SpecialValueEncoder.fit(table, source, np.array(codes), style))
    for sources in find_embeddings(table, pending("number")):
        add(CoordinateEncoder.fit(table, sources, style))
    # The categories that are still pending are the ordered ones.
    for encoder_type in (NumberEncoder, BooleanEncoder, DateEncoder, RankEncoder):
        sources = pending(encoder_type.kind)
        if len(sources):
            add(encoder_type.fit(table, sources, style))
    return encoders


def _columns_with_form(encoder: NumberEncoder, form: str) -> set[int]:
    """Return those of the encoder's columns that have an input of this form."""
    parts = [part for part in encoder.parts if part.form == form]
    return {column for part in parts for column in part.columns.tolist()}
