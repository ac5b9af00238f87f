"""Predict the class or the number of new rows

The result is CSV: the row's id and `prediction`, then `probability_LABEL` for
each class, or the `lower` and `upper` end of a number's range. A note names
the rows that are unlike anything seen in training. Columns are matched by name,
and those that the model does not need may be absent. Rows are streamed, so the
table can be larger than memory.

examples:
  farmetric predict model.farm new.csv
  farmetric predict churn.farm new.xlsx --top 200 --carry phone -o call.xlsx
  farmetric predict price.farm new.csv --coverage 80%
  farmetric predict price.farm --query area=120 --query town=Bern
  farmetric predict model.farm /shared/new --scheduler tcp://10.0.0.1:8786 \\
      -o /shared/scores
  gunzip -c new.csv.gz | farmetric predict model.farm - --json
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from farmetric._core.wording import format_class
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import note

USAGE = "MODEL TABLE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to predict", nargs="?")
    shared.add_query(parser)
    shared.add_id(parser)
    shared.add_carry(parser)
    shared.add_positive(parser)
    add = parser.add_argument
    add(
        "--threshold",
        type=shared.share,
        metavar="P",
        help="predict that class from this probability up",
    )
    add(
        "--top",
        type=shared.whole_number(1),
        metavar="N",
        help="only the N rows likeliest to be of that class, or with the highest estimates",
    )
    add(
        "--coverage",
        type=shared.share,
        metavar="P",
        help="how often a number's range holds it (0.9)",
    )
    add(
        "--novelty",
        action="store_true",
        help="add `novelty`, from 0 to 1; `unfamiliar`, for rows unlike anything seen; and "
        "`unfamiliar_column`, which is far out of range",
    )
    shared.add_table_output(parser)
    shared.add_json(parser)
    shared.add_scheduler(parser)


def run(options: Namespace) -> None:
    from farmetric.apps.cli.output import is_on_screen, rounded, write_rows
    from farmetric.apps.cli.saved import open_predictor, stored_rows
    from farmetric.apps.cli.scoring import write_folder
    from farmetric.apps.cli.typed_row import check_source, rows_to_ask

    check_source(options)
    saved, model = open_predictor(options.model)
    table = rows_to_ask(saved, options)
    positive = _positive(model, table, options)
    if options.novelty:
        stored_rows(saved, "--novelty")
    if options.scheduler is not None:
        write_folder(saved, options, lambda: partial(_answered, model, positive, 1))
        return
    frames: Iterable[Any] = _answered(model, positive, saved.n_jobs, table)
    if options.top is not None:
        frames = [_top(frames, model.target.ranking_column(positive), options.top)]
    if is_on_screen(options):
        frames = (rounded(frame, "prediction") for frame in frames)
    write_rows(frames, options.output, options.json, options.bom)


def _answered(model: Any, positive: int | None, n_jobs: int | None, table: Any) -> Iterator[Any]:
    from farmetric.apps.cli.output import with_ids
    from farmetric.predictor.stack import COVERAGE
    from farmetric.questions.predictions import predict
    from farmetric.search.plain import quickest_pool

    options = table.options
    for rows in table.chunks(model.target.n_outputs + 1):
        with quickest_pool(len(rows), model.cost, n_jobs) as pool:
            found = predict(
                model, rows[table.needed], pool, options.coverage or COVERAGE, novelty=True
            ).warn_and_unwrap()
        frame = found.frame(positive, options.threshold)
        table.tally.add_unfamiliar(rows.index, found)
        if options.novelty:
            frame = frame.assign(**found.novelty_columns())
            # Or a chunk without such a row would give the column no type.
            frame = frame.astype({"unfamiliar_column": "string"})
        yield with_ids(rows, table.carried, frame)


def _positive(model: Any, table: Any, options: Namespace) -> int | None:
    """The positive class, once the options are known to suit the model."""

    if table.estimates:
        if options.threshold is not None or options.positive is not None:
            raise shared.UsageError(
                "--threshold and --positive are for classes, and this model estimates a number."
            )
        return None
    if options.coverage is not None:
        raise shared.UsageError("--coverage is for numbers, and this model predicts classes.")
    positive: int | None = model.target.positive_class(options.positive)
    if positive is None and (options.threshold or options.top):
        raise shared.UsageError(
            "Among several classes, --threshold and --top need --positive LABEL."
        )
    if options.threshold or options.top:
        sought = format_class(table.facts.target, model.target.labels[positive])
        note(f"Looking for {sought}. For another class, set --positive.")
    return positive


def _top(frames: Iterable[Any], rank: str, count: int) -> Any:
    """Holding no more than those rows and one chunk. Equal rows keep the file's order."""
    import pandas as pd

    best = None
    for frame in frames:
        best = pd.concat([best, frame]).sort_values(rank, ascending=False, kind="stable")[:count]
    return best
