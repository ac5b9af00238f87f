"""`fit --scheduler`: the metric alone, learned where the rows are."""

from argparse import Namespace

from farmetric import FARM
from farmetric.cli.facts import Facts
from farmetric.cli.labels import unlabelled_note
from farmetric.cli.messages import note
from farmetric.cli.options import READING, UsageError
from farmetric.cli.training import ROLES, assign_roles
from farmetric.errors import InputError
from farmetric.wording import quoted

_FOR_PREDICTORS = (
    *("max_features", "max_rows", "report", "task", "positive", "class_weight"),
    *("kind", "carry", "text_encoder", "special"),
)


def fit_on_cluster(options: Namespace) -> tuple[FARM, Facts, list[str]]:
    for name in (*_FOR_PREDICTORS, *ROLES, *READING):
        if getattr(options, name) not in (None, []):
            raise UsageError(
                f"--{name.replace('_', '-')} does not go with --scheduler alone, which learns only "
                "the metric. For the whole model, add --predictor."
            )
    # Without Dask this raises the command that installs it.
    from farmetric.distributed import parquet_on_cluster

    with parquet_on_cluster(options.scheduler, options.table) as frame:
        facts = assign_roles(list(frame.columns), options)
        target = str(facts.target)
        n_rows, unlabelled = len(frame), int(frame[target].isna().sum().compute())
        notes = unlabelled_note(unlabelled, n_rows, target)
        dtypes = frame.dtypes.drop([target, facts.id, *facts.dropped], errors="ignore")
        numbers = [name for name, dtype in dtypes.items() if dtype.kind in "biuf"]
        if not numbers:
            raise InputError("No column holds numbers, as a cluster needs. Leave out --scheduler.")
        if others := list(dtypes.index.difference(numbers)):
            notes.append(f"A cluster takes only numbers, so these are left out: {quoted(others)}.")
        note(*notes)
        frame = frame.dropna(subset=[target]) if unlabelled else frame
        model = FARM(random_state=options.seed, verbose="auto")
        model.fit(frame[numbers], frame[target])
    facts.n_rows = n_rows - unlabelled
    return model, facts, notes
