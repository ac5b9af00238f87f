"""Predict the class or the number of new rows

The result is CSV: the row's id and `prediction`, then `probability_LABEL` for
each class, or the `lower` and `upper` end of a number's range. Columns are
matched by name, and those that the model does not need may be absent. Rows are
streamed, so the table can be larger than memory.

examples:
  farmetric predict model.farm new.csv
  farmetric predict churn.farm new.xlsx --top 200 --carry phone -o call.xlsx
  farmetric predict price.farm new.csv --coverage 80%
  gunzip -c new.csv.gz | farmetric predict model.farm - --json
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from typing import Any

from farmetric.cli import options as shared

USAGE = "MODEL TABLE"
# From some rows to their answers, and the name of the answer that --top ranks by.
Answers = tuple[Callable[[Any], Any], str | None]


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to predict")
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
    shared.add_table_output(parser)
    shared.add_json(parser)


def run(options: Namespace) -> None:
    from farmetric.cli.new_rows import NewRows
    from farmetric.cli.output import check_outputs, with_ids, write_rows
    from farmetric.cli.saved import open_predictor
    from farmetric.storage.model_file import estimator_of

    check_outputs([options.output], [options.model, options.table])
    saved, _ = open_predictor(options.model)
    model = estimator_of(saved)
    table = NewRows(saved, options)
    answer, rank = _numbers(model, options) if table.estimates else _classes(model, table, options)
    chunks = table.chunks(len(getattr(model, "classes_", "..")))
    frames: Iterable[Any] = (
        with_ids(rows, table.carried, answer(rows[table.needed])) for rows in chunks
    )
    if options.top is not None:
        frames = [_top(frames, str(rank), options.top)]
    if options.output == "-" and sys.stdout.isatty() and not options.json:
        frames = map(_rounded, frames)
    write_rows(frames, options.output, options.json, options.bom)


def _numbers(model: Any, options: Namespace) -> Answers:
    import pandas as pd

    from farmetric.analysis.measures import COVERAGE
    from farmetric.analysis.rows import fitted_model
    from farmetric.search.threads import threads
    from farmetric.tables import as_table

    if options.threshold is not None or options.positive is not None:
        raise shared.UsageError(
            "--threshold and --positive are for classes, and this model estimates a number."
        )
    record = fitted_model(model, "predict")

    def answer(rows: Any) -> Any:
        with threads(model.n_jobs) as pool:
            numbers = record.respond(as_table(rows), options.coverage or COVERAGE, pool)[:, :3]
        return pd.DataFrame(numbers, columns=["prediction", "lower", "upper"])

    return answer, "prediction"


def _classes(model: Any, table: Any, options: Namespace) -> Answers:
    import numpy as np
    import pandas as pd

    from farmetric.analysis.rows import fitted_model
    from farmetric.model.labels import positive_class

    if options.coverage is not None:
        raise shared.UsageError("--coverage is for numbers, and this model predicts classes.")
    names = [f"probability_{label}" for label in model.classes_]
    positive = positive_class(
        fitted_model(model, "predict").target, options.positive or table.facts.positive
    )
    if positive is None and (options.threshold or options.top):
        raise shared.UsageError(
            "Among several classes, --threshold and --top need --positive LABEL."
        )

    def answer(rows: Any) -> Any:
        probabilities = model.predict_proba(rows)
        frame, merits = pd.DataFrame(probabilities, columns=names), probabilities.copy()
        if options.threshold is not None:
            merits[:, positive] = np.where(probabilities[:, positive] >= options.threshold, 2, -1)
        frame.insert(0, "prediction", model.classes_[merits.argmax(axis=1)])
        return frame

    return answer, None if positive is None else names[positive]


def _top(frames: Iterable[Any], rank: str, count: int) -> Any:
    """Holding no more than those rows and one chunk. Equal rows keep the file's order."""
    import pandas as pd

    best = None
    for frame in frames:
        best = pd.concat([best, frame]).sort_values(rank, ascending=False, kind="stable")[:count]
    return best


def _rounded(frame: Any) -> Any:
    """For the screen: the answers, which come last, to four decimals or five digits."""
    for name in frame.columns[frame.columns.get_loc("prediction") :]:
        if frame[name].dtype.kind == "f":
            is_chance = name.startswith("probability_")
            frame[name] = frame[name].map(
                lambda x, p=is_chance: round(x, 4) if p else float(f"{x:.5g}")
            )
    return frame
