"""Value new rows, a typed row or stored rows from their adjusted comparables."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass

import pandas as pd

from farmetric.numerics.threads import ThreadPool
from farmetric.questions.comparables.grid import Grid, GridMaker
from farmetric.questions.comparables.valuation import CALIBRATION_ROWS, Valuations, Valuer
from farmetric.questions.similar.lookup import Lookup
from farmetric.search.plain import quickest_pool
from farmetric.storage.facts import Facts
from farmetric.storage.saved import SavedModel
from farmetric.workflows.answers.similar import LookupJob
from farmetric.workflows.job import Listener


@dataclass(frozen=True, eq=False)
class Comparables:
    """This has lazy ``chunks`` of valuations, which can be read once, as frames or as grids."""

    saved: SavedModel
    chunks: Iterator[Valuations]
    grid_maker: GridMaker

    def frames(self) -> Iterator[pd.DataFrame]:
        """Yield the chunks with a line for each comparable."""
        return (valuations.frame() for valuations in self.chunks)

    def grids(self) -> Iterator[Grid]:
        """Yield the grid of each subject."""
        for valuations in self.chunks:
            with _pool(self.saved, len(valuations.nearest.ids)) as pool:
                grids = self.grid_maker.grids(valuations, pool)
            yield from grids


@dataclass(frozen=True, kw_only=True)
class ComparablesJob(LookupJob):
    """This job adjusts and weighs the nearest rows of a regressor."""

    def run(self, listener: Listener) -> Comparables:
        """Return the valuations, which are made as they are read."""
        saved, lookup = self._open()
        facts = Facts.from_dict(saved.facts)
        grid_maker = GridMaker(facts.target, facts.target_unit, self._condition())
        return Comparables(saved, self._value(saved, lookup, listener), grid_maker)

    def _value(self, saved: SavedModel, lookup: Lookup, listener: Listener) -> Iterator[Valuations]:
        with _pool(saved, CALIBRATION_ROWS) as pool:
            valuer = Valuer.of(lookup, self.n_neighbors, pool)
        if self._asks_about_stored_rows:
            positions = self._stored_queries(lookup)
            with _pool(saved, len(positions)) as pool:
                valuations = valuer.of_stored(positions, pool)
            yield valuations
            return
        for chunk in self._new_queries(saved, listener, 8 + 2 * len(lookup.row_store.columns)):
            with _pool(saved, len(chunk)) as pool:
                valuations = valuer.of_new(chunk, pool).warn_and_unwrap()
            yield valuations


def _pool(saved: SavedModel, n_subjects: int) -> AbstractContextManager[ThreadPool]:
    return quickest_pool(n_subjects, saved.record.points.size, saved.n_jobs)
