"""A fitted map from a table's columns to centred, scaled inputs."""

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
from farmetric._core.wording import quoted
from farmetric.data.tables.categories import count_levels, fit_one_hot
from farmetric.data.tables.cells import declared_order, spell
from farmetric.data.tables.embedded import Coordinates, Texts, Vectors, find_embeddings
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
from farmetric.data.tables.notation import Notation, with_values
from farmetric.data.tables.reader import Cells, Reader
from farmetric.data.tables.schema import Schema
from farmetric.data.tables.sentences import SentenceModel
from farmetric.data.tables.special import Coded
from farmetric.data.tables.table import Table, as_positions


@dataclass(frozen=True, eq=False)
class Encoding:
    """How each needed column becomes inputs. Build one with `fit_encoding`.

    Attributes
    ----------
    n_columns : int
        The width of the training table.
    named : bool
        Whether the training table had names.
    sources : ndarray of int
        The positions in the training table of the needed columns, ascending.
    names : tuple of str
        Those of the needed columns.
    encoders : tuple of Encoder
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
        """For each input, the position in the training table of its column; ascending."""
        return np.sort(np.concatenate([encoder.groups for encoder in self.encoders]))

    @cached_property
    def embeddings(self) -> list[Indices]:
        """For each text or embedding, the positions of its inputs."""
        found = (each.columns for each in self.encoders if each.is_embedding)
        return [np.flatnonzero(np.isin(self.groups, columns)) for columns in found]

    @cached_property
    def ordinary(self) -> NDArray[np.bool_]:
        """A mask of the inputs that belong to no text or embedding."""
        return ~np.isin(np.arange(len(self.groups)), np.concatenate([[], *self.embeddings]))

    @cached_property
    def rising(self) -> NDArray[np.bool_]:
        """A mask of the inputs that rise with their column's value."""
        mask = np.zeros(len(self.groups), bool)
        mask[np.concatenate(self._places)] = np.concatenate([e.rising for e in self.encoders])
        return mask

    @cached_property
    def level_counts(self) -> Indices:
        """For each input, its category's number of levels if it is `with_levels`, and else 0."""
        counts = np.zeros(self.n_columns, np.intp)
        for encoder in self.encoders:
            if isinstance(encoder, LevelEncoder):
                counts[encoder.columns] = len(encoder.one_hot.levels)
        return counts[self.groups]

    @property
    def sparse(self) -> bool:
        """Whether the training table was sparse."""
        return isinstance(self.encoders[0], SparseEncoder)

    @property
    def style(self) -> str:
        """The one of `fit_encoding` that gives its numbers these inputs."""
        numbers = (x.numbers if isinstance(x, Coded) else x for x in self.encoders)
        parts = [(x, part) for x in numbers if isinstance(x, NumberEncoder) for part in x.parts]
        ramps, scores = (
            {(id(x), i) for x, part in parts if part.form == form for i in part.columns.tolist()}
            for form in ("ramp", "score")
        )
        return "both" if ramps & scores else "piecewise" if ramps else "plain"

    def check(self) -> None:
        """Raise a ValueError unless its arrays fit together."""
        count = len(self.names)
        fits = count and are_indices(self.sources, self.n_columns, count)
        require(fits and (np.diff(self.sources) > 0).all(), "the encoded columns")
        for encoder in self.encoders:
            encoder.check()
        columns = np.sort(np.concatenate([encoder.columns for encoder in self.encoders]))
        covered = (np.array_equal(x, self.sources) for x in (columns, np.unique(self.groups)))
        require(all(covered), "the encoded inputs")

    def keep(self, sources: ArrayLike) -> "Encoding":
        """Return the encoding of only these columns of the training table (positions or a mask).

        Its inputs are those of this one where ``np.isin(self.groups, sources)``.
        """
        wanted = np.isin(self.sources, as_positions(sources))
        if not wanted.any():
            raise InputError("None of these columns is encoded; keep at least one that is.")
        masks = ((each, wanted[self.sources.searchsorted(each.columns)]) for each in self.encoders)
        return replace(
            self,
            sources=self.sources[wanted],
            names=tuple(self.names[i] for i in np.flatnonzero(wanted).tolist()),
            encoders=tuple(encoder.keep(mask) for encoder, mask in masks if mask.any()),
        )

    def with_levels(self) -> "Encoding":
        """Return this encoding with each category as one input: the number of its level."""
        encoders = (
            LevelEncoder(e.one_hot) if isinstance(e, CategoryEncoder) else e for e in self.encoders
        )
        return replace(self, encoders=tuple(encoders))

    def locate(self, table: Table, owner: str = "farmetric") -> Indices:
        """Return the position in `table` of each needed column; errors call the model `owner`."""
        width = len(table.names)
        if table.named and (self.named or width != self.n_columns):
            found = {name: position for position, name in enumerate(table.names)}
            if not all(name in found for name in self.names):
                spelled = {spell(name): position for name, position in found.items()}
                found = {x: spelled[spell(x)] for x in self.names if spell(x) in spelled} | found
            missing = [name for name in self.names if name not in found]
            if not missing:
                return np.array([found[name] for name in self.names], dtype=np.intp)
            if self.named:
                raise InputError(
                    f"The table lacks columns that the model needs: {quoted(missing, 10)}. "
                    "Add them under these names."
                )
        if width != self.n_columns:
            raise InputError(
                f"X has {width} features, but {owner} is expecting {self.n_columns} features as "
                "input. Without names on both sides, pass the training columns in their order."
            )
        return self.sources

    def read(self, table: Table, positions: Indices, quiet: bool = True) -> Table:
        """Return the table with the text at the `locate` positions read as training's was."""
        found = (
            dict(zip(self.sources.tolist(), positions.tolist(), strict=True))
            if self.notations
            else {}
        )
        notations = {found[each.source]: each for each in self.notations if each.source in found}
        return with_values(table, notations, quiet)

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
        """Read the needed columns, with the warnings of `transform`."""
        return self.reader.read(table, self.locate(table, owner), quiet)

    def encode(self, cells: Cells, levels: "Encoding | None" = None, values: Any = None) -> Any:
        """Return the inputs. Text and vectors are copied from the ``values`` under ``levels``."""
        if self.sparse:
            return self.encoders[0].encode(cells, self._plan[0][0]) if levels is None else values
        out = np.empty((cells.matrix.n_rows, len(self.groups)), np.float32)
        for encoder, (own, at) in zip(self.encoders, self._plan, strict=True):
            if levels is not None and isinstance(encoder, Vectors):
                out[:, at] = values[:, as_slice(np.flatnonzero(levels.groups == encoder.source))]
            else:
                out[:, at] = encoder.encode(cells, own)
        return out

    @cached_property
    def reader(self) -> Reader:
        places = np.concatenate([own for own, _ in self._plan]).argsort().tolist()
        columns = [column for encoder in self.encoders for column in encoder.readings]
        kept = (each for each in self.notations if each.source in self.sources)
        notations = {int(self.sources.searchsorted(each.source)): each for each in kept}
        ordered = [columns[i] for i in places]
        for place, each in notations.items():
            ordered[place] = replace(ordered[place], zone=each.zone)
        return Reader(self.names, tuple(ordered), notations)

    @cached_property
    def _plan(self) -> list[tuple[Indices, Indices | slice]]:
        """For each encoder, its columns among the needed ones, and its inputs."""
        pairs = zip(self.encoders, self._places, strict=True)
        return [(self.sources.searchsorted(each.columns), as_slice(at)) for each, at in pairs]

    @cached_property
    def _places(self) -> list[Indices]:
        """For each encoder, the positions of its inputs."""
        groups = [encoder.groups for encoder in self.encoders]
        ranks = np.argsort(np.argsort(np.concatenate(groups), kind="stable"))
        return np.split(ranks, np.cumsum([len(each) for each in groups])[:-1])


def fit_encoding(
    table: Table,
    schema: Schema,
    style: str = "plain",
    text_encoder: SentenceModel | None = None,
    known: Encoding | None = None,
    counts: Mapping[int, Counter[str]] | None = None,
) -> Encoding:
    """Fit inputs to every column that the schema uses, with a variance of about 1 a column.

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
        An encoding of this table. Its encoders of categories, text and vectors, which no style
        changes, are used again.
    counts : mapping, optional
        By position, the rows of each category in a longer table, of which this is a sample.

    Returns
    -------
    Encoding
    """
    if table.names != schema.names:
        raise InputError("The schema describes other columns; infer it from this table.")
    table, sources = schema.read(table), schema.used
    names = tuple(table.names[i] for i in sources.tolist())
    encoders: list[Encoder] = []
    if table.is_sparse:
        encoders.append(SparseEncoder.fit(table, sources, style))
    else:
        kinds, earlier = np.array(schema.kinds, dtype=object), known.encoders if known else ()
        fitted = {e.columns[0]: e for e in earlier if isinstance(e, CategoryEncoder | Vectors)}
        fitted |= {i: CategoryEncoder(fit_one_hot(i, each)) for i, each in (counts or {}).items()}
        for source in np.flatnonzero(kinds == "category").tolist():
            if not declared_order(column := table.column(source)):
                encoders.append(
                    fitted.get(source) or CategoryEncoder(fit_one_hot(source, count_levels(column)))
                )
                kinds[source] = None
        for source in np.flatnonzero(kinds == "text").tolist():
            encoders.append(fitted.get(source) or Texts.fit(table, source, text_encoder))
        for source in np.flatnonzero(kinds == "vector").tolist():
            encoders.append(fitted.get(source) or Vectors.fit(table, source))
        for source, codes in schema.special:
            encoders.append(Coded.fit(table, source, np.array(codes), style))
            kinds[source] = None
        for columns in find_embeddings(table, np.flatnonzero(kinds == "number")):
            encoders.append(Coordinates.fit(table, columns, style))
            kinds[columns] = None
        for encoder in NumberEncoder, BooleanEncoder, DateEncoder, RankEncoder:
            if len(found := np.flatnonzero(kinds == encoder.kind)):
                encoders.append(encoder.fit(table, found, style))
    return Encoding(
        len(table.names), table.named, sources, names, tuple(encoders), schema.notations
    )
