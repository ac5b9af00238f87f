"""`fit --scheduler`: the metric alone, learned where the rows are."""

from argparse import Namespace
from functools import partial

import numpy as np
import pandas as pd

from farmetric import FARM
from farmetric._core.errors import InputError
from farmetric._core.wording import quote_list
from farmetric.apps.cli.facts import Facts
from farmetric.apps.cli.labels import unlabelled_note
from farmetric.apps.cli.messages import note
from farmetric.apps.cli.options import READING, UsageError
from farmetric.apps.cli.training import ROLES, assign_roles
from farmetric.data.files import parquet_pieces, read_piece
from farmetric.data.files.folders import Piece

_FOR_PREDICTORS = (
    *("max_features", "max_rows", "report", "task", "positive", "class_weight"),
    *("kind", "carry", "text_encoder", "text_prefix", "special"),
)


def fit_on_cluster(options: Namespace) -> tuple[FARM, Facts, list[str]]:
    for name in (*_FOR_PREDICTORS, *ROLES, *READING):
        if getattr(options, name) not in (None, []):
            raise UsageError(
                f"--{name.replace('_', '-')} does not go with --scheduler alone, which learns only "
                "the metric. For the whole model, add --predictor."
            )
    # Without Dask this raises the command that installs it.
    from farmetric.cluster import connected, from_map

    pieces = parquet_pieces(options.table)
    first = next(read_piece(pieces[0]))
    facts = assign_roles(list(first.columns), options)
    target, n_rows = str(facts.target), pieces[-1].rows.stop
    indexes = [name for name, kind in first.attrs["declared"].items() if kind == "id"]
    dtypes = first.dtypes.drop([target, facts.id, *facts.dropped, *indexes], errors="ignore")
    numbers = [name for name, dtype in dtypes.items() if dtype.kind in "biuf"]
    if not numbers:
        raise InputError("No column holds numbers, as a cluster needs. Leave out --scheduler.")
    with connected(options.scheduler, pieces[0].table):
        read = partial(_labelled, numbers, target)
        frame = from_map(read, pieces, meta=_columns(first, numbers, target)[:0])
        facts.n_rows = len(frame)
        notes = unlabelled_note(n_rows - facts.n_rows, n_rows, target)
        if others := list(dtypes.index.difference(numbers)):
            notes.append(
                f"A cluster takes only numbers, so these are left out: {quote_list(others)}."
            )
        note(*notes)
        model = FARM(random_state=options.seed, verbose="auto")
        model.fit(frame[numbers], frame[target])
    return model, facts, notes


def _labelled(numbers: list[str], target: str, piece: Piece) -> pd.DataFrame:
    return pd.concat(_columns(frame, numbers, target) for frame in read_piece(piece))


def _columns(frame: pd.DataFrame, numbers: list[str], target: str) -> pd.DataFrame:
    """Of the labelled rows, with types that do not depend on which of them a piece holds."""
    frame.attrs = {}
    if absent := [name for name in (*numbers, target) if name not in frame]:
        raise InputError(f"A part lacks {quote_list(absent)}. Write all with the same columns.")
    frame = frame.dropna(subset=target)
    whole = {name: float for name in numbers if frame[name].dtype.kind != "f"}
    return frame[numbers].astype(whole).assign(**{target: np.asarray(frame[target])})
