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
  gunzip -c new.csv.gz | farmetric predict model.farm - --json
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from farmetric.cli import options as shared
from farmetric.cli.messages import note
from farmetric.wording import quoted

USAGE = "MODEL TABLE"
# A row with more novelty than this is unlike anything seen, as 1% of ordinary rows are too.
_UNLIKE = 0.99
# From the model's output for some rows to their answers, and the one that --top ranks by.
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
    add(
        "--novelty",
        action="store_true",
        help="add `novelty`, from 0 to 1, and `unfamiliar`, for rows unlike anything seen",
    )
    shared.add_table_output(parser)
    shared.add_json(parser)


def run(options: Namespace) -> None:
    from farmetric.cli.new_rows import NewRows
    from farmetric.cli.output import check_outputs, with_ids, write_rows
    from farmetric.cli.saved import open_predictor
    from farmetric.model.blend import COVERAGE
    from farmetric.search.plain import quickest
    from farmetric.tables import as_table

    check_outputs([options.output], [options.model, options.table])
    saved, model = open_predictor(options.model)
    table = NewRows(saved, options)
    answer, rank = _numbers(options) if table.estimates else _classes(model, table, options)

    def answered() -> Iterator[Any]:
        n_rows, n_unlike, examples = 0, 0, list[Any]()
        for rows in table.chunks(model.target.n_outputs + 1):
            with quickest(len(rows), model.points, saved.n_jobs) as pool:
                found = model.respond(
                    as_table(rows[table.needed]), options.coverage or COVERAGE, pool
                )
            frame, is_unlike = answer(found[:, :-1]), found[:, -1] > _UNLIKE
            n_rows, n_unlike = n_rows + len(rows), n_unlike + int(is_unlike.sum())
            examples += list(rows.index[is_unlike][: 5 - len(examples)])
            if options.novelty:
                frame = frame.assign(novelty=found[:, -1], unfamiliar=is_unlike)
            yield with_ids(rows, table.carried, frame)
        if n_unlike:
            note(
                f"Rows unlike anything seen in training, so doubt their predictions: {n_unlike:,} "
                f"of {n_rows:,}, where {1 - _UNLIKE:.0%} is usual ({quoted(examples)}"
                f"{', ...' * (n_unlike > 5)}).{'' if options.novelty else ' --novelty marks them.'}"
            )

    frames: Iterable[Any] = answered()
    if options.top is not None:
        frames = [_top(frames, str(rank), options.top)]
    if options.output == "-" and sys.stdout.isatty() and not options.json:
        frames = map(_rounded, frames)
    write_rows(frames, options.output, options.json, options.bom)


def _numbers(options: Namespace) -> Answers:
    import pandas as pd

    if options.threshold is not None or options.positive is not None:
        raise shared.UsageError(
            "--threshold and --positive are for classes, and this model estimates a number."
        )
    return partial(pd.DataFrame, columns=["prediction", "lower", "upper"]), "prediction"


def _classes(model: Any, table: Any, options: Namespace) -> Answers:
    import numpy as np
    import pandas as pd

    from farmetric.model.labels import positive_class

    if options.coverage is not None:
        raise shared.UsageError("--coverage is for numbers, and this model predicts classes.")
    names = [f"probability_{label}" for label in model.target.labels]
    positive = positive_class(model.target, options.positive or table.facts.positive)
    if positive is None and (options.threshold or options.top):
        raise shared.UsageError(
            "Among several classes, --threshold and --top need --positive LABEL."
        )

    def answer(probabilities: Any) -> Any:
        frame, merits = pd.DataFrame(probabilities, columns=names), probabilities.copy()
        if options.threshold is not None:
            merits[:, positive] = np.where(probabilities[:, positive] >= options.threshold, 2, -1)
        frame.insert(0, "prediction", model.target.labels[merits.argmax(axis=1)])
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
