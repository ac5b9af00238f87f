"""The quarter of the rows that `assess` holds out, with nothing left behind to give them away."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from farmetric.analysis import dependence
from farmetric.arrays import Array
from farmetric.effort import current_effort
from farmetric.errors import InputError
from farmetric.model.targets import Target
from farmetric.notes import warn
from farmetric.search.threads import Threads
from farmetric.tables import Schema, Table, fit_encoding
from farmetric.training.folds import Split, automatic_folds, sample
from farmetric.wording import quote

_ONE_IN = 4
# A model is calibrated on each of the last so many fifths of its rows, by what came before.
_FORWARD_FOLDS = 3


def split_rows(
    table: Table,
    schema: Schema,
    target: Target,
    ids: pd.Index,
    groups: Array | None,
    times: Array | None,
    rng: np.random.Generator,
    pool: Threads,
) -> tuple[Array, Array]:
    """The ascending positions of the rows that train, and of those that are scored."""
    effort = current_effort()
    rows = sample(target.strata, effort.assessment_rows * _ONE_IN // (_ONE_IN - 1), rng)
    part = table.take(rows) if len(rows) < table.n_rows else table
    strata, target, own = target.strata[rows], target.take(rows), np.arange(len(rows))
    encoding = fit_encoding(part, schema)
    original, stamp = dependence.copies(part, encoding, target)
    but = "" if stamp is None else f" but for {quote(stamp)}"
    _tell(
        len(np.unique(original)) / len(rows), f"are copies of others{but}", " and are scored once"
    )
    twins = dependence.near_twins(part, encoding, pool)
    _tell(len(np.unique(twins[original])) / len(np.unique(original)), "nearly equal another row")
    links = [original, twins]
    if groups is not None:
        links.append(groups[rows])
    elif times is None:
        links += [_same_id(ids[rows], original), *dependence.subjects(part, schema, target)]
        dependence.warn_of_runs(part, schema, target)
    leader = _leaders(links)

    if times is None:
        leaders = np.unique(leader)
        folds = automatic_folds(strata[leaders], rng, _ONE_IN)
        if not folds:
            raise InputError(
                "The table is too small for a held-out score: no two rows with a like target have "
                "different ids and values. Add rows."
            )
        held_out = np.isin(leader, leaders[folds[0][1]])
        train = ~held_out
    else:
        train = _earlier(times[rows], 1 - 1 / _ONE_IN)
        held_out = ~train & ~np.isin(leader, leader[train])
        if not held_out.any():
            raise InputError(
                "The table is too small for a held-out score: each of its latest rows has a copy, "
                "or a row of its group, among the earlier ones. Split by time or by group alone."
            )
    scored = np.flatnonzero(held_out & (original == own))
    return rows[train], rows[scored[sample(strata[scored], effort.scored_rows, rng, quota=1)]]


def check_times(time: object, n_rows: int) -> Array | None:
    """Each row's rank in time."""
    if time is None:
        return None
    cells = pd.Series(time.to_pandas() if hasattr(time, "to_pandas") else time)
    if len(cells) != n_rows:
        raise InputError(f"X has {n_rows} rows but time has {len(cells)}; give one time a row.")
    if cells.isna().any():
        raise InputError(
            f"The time is missing in {cells.isna().sum():,} rows. Fill it in, or leave them out."
        )
    if pd.api.types.is_string_dtype(cells):
        # As text, 10/01/2024 would come before 2/01/2023.
        try:
            cells = pd.to_datetime(cells, format="ISO8601", utc=True)
        except ValueError:
            raise InputError(
                f"The time must be dates or numbers, not text such as {quote(cells.iloc[0])}."
            ) from None
    ranks = np.asarray(pd.factorize(cells, sort=True)[0])
    if not ranks.any():
        raise InputError("The time is the same in every row, so no row is later than another.")
    return ranks


def forward_folds(times: Array) -> list[Split]:
    """Folds in which the rows that validate come after all those that train."""
    masks = [_earlier(times, 1 - fifths / 5) for fifths in range(_FORWARD_FOLDS, 0, -1)]
    pairs = zip(masks, [*masks[1:], np.ones(len(times), bool)], strict=True)
    return [
        (np.flatnonzero(a), np.flatnonzero(b & ~a)) for a, b in pairs if (b & ~a).any() and a.any()
    ]


def _earlier(times: Array, share: float) -> Array:
    """About that share of the rows, cut between two different times."""
    cut = np.quantile(times, share, method="higher")
    return np.asarray(times < cut if cut > times.min() else times <= cut)


def _leaders(links: list[Array]) -> Array:
    """For each row, the first of those that it is tied to, directly or through others."""
    members = [sparse.csr_array((np.ones(len(x)), x, np.arange(len(x) + 1))) for x in links]
    ties = sparse.hstack(members)
    families = connected_components(sparse.block_array([[None, ties], [ties.T, None]]))[1]
    _, first, places = np.unique(families[: len(links[0])], return_index=True, return_inverse=True)
    return np.asarray(first[places])


def _same_id(ids: pd.Index, original: Array) -> Array:
    """An index without a name repeats where frames were stacked, and names nothing."""
    places, distinct = pd.factorize(ids)
    if ids.name is None or len(distinct) < dependence.FEWEST_IDS:
        return original
    places = dependence.own_where_missing(places)
    _tell(len(np.unique(places[original])) / len(np.unique(original)), "repeat another row's id")
    return places


def _tell(share_left: float, what: str, more: str = "") -> None:
    if 1 - share_left >= dependence.MANY_REPEATS:
        warn(
            f"{1 - share_left:.0%} of the rows {what}. For the held-out score, such rows stay on "
            f"one side of the split{more}."
        )
