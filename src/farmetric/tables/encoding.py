"""A fitted map from a table's columns to centred, scaled inputs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from farmetric.tables.categories import OneHot, fit_one_hot
from farmetric.tables.cells import declared_order
from farmetric.tables.matrix import Indices, as_slice, read_matrix
from farmetric.tables.numbers import Inputs, encode_sparse, fit_dense, fit_sparse, write_dense
from farmetric.tables.schema import Schema
from farmetric.tables.table import Table, as_positions, warn
from farmetric.wording import quoted


@dataclass(frozen=True, eq=False)
class Encoding:
    """How each needed column becomes inputs. Build one with `fit_encoding`.

    Attributes
    ----------
    n_columns : int
        The width of the training table.
    named, sparse : bool
        Whether the training table had names, and whether it was sparse.
    sources : ndarray of int
        The positions in the training table of the needed columns, ascending.
    names, kinds : tuple of str
        Those of the needed columns.
    orders : tuple of tuple of str
        For each needed column, the levels of an ordered category; otherwise empty.
    numbers : tuple of Inputs
        Their `columns` count among the needed columns that are not one-hot.
    categories : tuple of OneHot
    """

    n_columns: int
    named: bool
    sparse: bool
    sources: Indices
    names: tuple[str, ...]
    kinds: tuple[str, ...]
    orders: tuple[tuple[str, ...], ...]
    numbers: tuple[Inputs, ...]
    categories: tuple[OneHot, ...]

    @property
    def groups(self) -> Indices:
        """For each input, the position in the training table of its column; ascending."""
        return np.sort(np.concatenate(self._sources_by_part()))

    @property
    def is_piecewise(self) -> bool:
        """Whether some number is encoded as ramps."""
        return any(part.form == "ramp" for part in self.numbers)

    def keep(self, sources: ArrayLike) -> "Encoding":
        """Return the encoding of only these columns of the training table (positions or a mask).

        Its inputs are those of this one where ``np.isin(self.groups, sources)``.
        """
        wanted = np.isin(self.sources, as_positions(sources))
        if not wanted.any():
            raise ValueError("None of these columns is encoded; keep at least one that is.")
        kept = np.flatnonzero(wanted).tolist()
        stays = wanted[self._numeric()]
        renumber = np.cumsum(stays) - 1
        parts = (part.subset(stays[part.columns]) for part in self.numbers)
        return replace(
            self,
            sources=self.sources[wanted],
            names=tuple(self.names[i] for i in kept),
            kinds=tuple(self.kinds[i] for i in kept),
            orders=tuple(self.orders[i] for i in kept),
            numbers=tuple(replace(p, columns=renumber[p.columns]) for p in parts if len(p.columns)),
            categories=tuple(c for c in self.categories if c.source in self.sources[wanted]),
        )

    def locate(self, table: Table, owner: str = "farmetric") -> Indices:
        """Return the position in `table` of each needed column; errors call the model `owner`."""
        width = len(table.names)
        if table.named and (self.named or width != self.n_columns):
            found = {name: position for position, name in enumerate(table.names)}
            missing = [name for name in self.names if name not in found]
            if not missing:
                return np.array([found[name] for name in self.names], dtype=np.intp)
            if self.named:
                raise ValueError(
                    f"The table lacks columns that the model needs: {quoted(missing, 10)}. "
                    "Add them under these names."
                )
        if width != self.n_columns:
            raise ValueError(
                f"X has {width} features, but {owner} is expecting {self.n_columns} features as "
                "input. Without names on both sides, pass the training columns in their order."
            )
        return self.sources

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
        positions = self.locate(table, owner)
        numeric = self._numeric()
        kinds = [self.kinds[i] for i in numeric.tolist()]
        orders = [self.orders[i] for i in numeric.tolist()]
        matrix, strays = read_matrix(table, positions[numeric], kinds, orders)
        for column, texts in () if quiet else strays.items():
            _warn_unread(matrix.names[column], kinds[column], texts)
        if self.sparse:
            return encode_sparse(matrix, self.numbers[0])

        by_part = self._sources_by_part()
        ranks = np.argsort(np.argsort(np.concatenate(by_part), kind="stable"))
        places = np.split(ranks, np.cumsum([len(part) for part in by_part])[:-1])
        out = np.empty((table.n_rows, len(ranks)), dtype=np.float32)
        if self.numbers:
            write_dense(matrix, self.numbers, places[: len(self.numbers)], out)
        for one_hot, at in zip(self.categories, places[len(self.numbers) :], strict=True):
            cells = table.column(int(positions[np.searchsorted(self.sources, one_hot.source)]))
            out[:, as_slice(at)], unseen = one_hot.encode(cells)
            if unseen and not quiet:
                _warn_unread(cells.name, "category", unseen)
        return out

    def _numeric(self) -> Indices:
        return np.flatnonzero(~np.isin(self.sources, [c.source for c in self.categories]))

    def _sources_by_part(self) -> list[Indices]:
        numeric = self.sources[self._numeric()]
        return [numeric[part.columns] for part in self.numbers] + [
            np.full(len(one_hot.shares), one_hot.source) for one_hot in self.categories
        ]


def fit_encoding(table: Table, schema: Schema, piecewise: bool = False) -> Encoding:
    """Fit inputs to every column that the schema uses, with a variance of about 1 a column.

    Parameters
    ----------
    table : Table
        The table that the schema describes, or some of its rows.
    schema : Schema
    piecewise : bool
        Give a number up to four ramps between its quartiles, in place of one robust z-score.
        Ignored for a sparse table, which ramps would fill.

    Returns
    -------
    Encoding
    """
    if table.names != schema.names:
        raise ValueError("The schema describes other columns; infer it from this table.")
    sources = schema.used
    kinds = tuple(schema.kinds[i] for i in sources.tolist())
    orders: list[tuple[str, ...]] = [()] * len(sources)
    categories, numeric = [], []
    for i, kind in enumerate(kinds):
        if kind == "category":
            column = table.column(sources[i])
            orders[i] = declared_order(column)
            if not orders[i]:
                categories.append(fit_one_hot(int(sources[i]), column))
                continue
        numeric.append(i)

    numeric_kinds = [kinds[i] for i in numeric]
    matrix, _ = read_matrix(table, sources[numeric], numeric_kinds, [orders[i] for i in numeric])
    dates = np.flatnonzero([kind == "date" for kind in numeric_kinds])
    return Encoding(
        n_columns=len(table.names),
        named=table.named,
        sparse=table.is_sparse,
        sources=sources,
        names=tuple(table.names[i] for i in sources.tolist()),
        kinds=kinds,
        orders=tuple(orders),
        numbers=(fit_sparse(matrix),) if table.is_sparse else fit_dense(matrix, dates, piecewise),
        categories=tuple(categories),
    )


def _warn_unread(name: str, kind: str, texts: list[str]) -> None:
    if kind == "category":
        problem = "categories not seen in training, treated as neutral"
    else:
        problem = f"cells that are not {kind}s, treated as missing"
    warn(f"Column {name!r} has {problem}: {quoted(texts)}.")
