"""List the training rows whose targets are likeliest to be wrong

Each row is judged by a model that had not learned from it. The result has `id`,
the `given` and the `expected` target, the `doubt`, the near rows that disagree,
and the row's cells. A hard row looks like a wrong one, so check the source.
The screen shows the first 20; a file or a pipe gets every row, ranked.

examples:
  farmetric suspects model.farm
  farmetric suspects model.farm --top 200 -o check.xlsx
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from farmetric._core.wording import format_number, percent
from farmetric.apps.cli import options as shared

USAGE = "MODEL"
_ON_SCREEN = 20


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    parser.add_argument(
        "--top", type=shared.whole_number(1), metavar="N", help="only the N most doubtful"
    )
    shared.add_table_output(parser)
    shared.add_json(parser)


def run(options: Namespace) -> None:
    from farmetric.apps.cli.output import is_on_screen, wants_json, write_rows
    from farmetric.apps.cli.saved import open_full
    from farmetric.numerics.threads import threads
    from farmetric.questions.out_of_fold import held_out
    from farmetric.questions.suspects import as_written, rank_suspects

    as_json = wants_json(options.output, options.json)
    saved, model = open_full(options.model)
    count = options.top or (_ON_SCREEN if is_on_screen(options) else None)
    with threads(saved.n_jobs) as pool:
        found = rank_suspects(model, held_out(model, pool), count, pool)
    if is_on_screen(options):
        _show(as_written(found), hasattr(model.target, "labels"))
    else:
        write_rows([found if as_json else as_written(found)], options.output, as_json, options.bom)


def _show(found: Any, is_classes: bool) -> None:
    from farmetric.apps.cli import terminal

    if is_classes:
        found = found.assign(doubt=found["doubt"].map(percent))
        meaning = "the chance that the model gives to any other class than the given one"
    else:
        found = found.assign(
            given=found["given"].map(lambda x: f"{x:,.15g}"),
            expected=found["expected"].map(format_number),
            doubt=found["doubt"].map("{:.1f}".format),
        )
        meaning = "1 for a miss of half the 90% range's width, which one correct row in ten exceeds"
    header = ["id", "given", "expected", "doubt", "near rows that disagree"]
    terminal.table(
        header, found.iloc[:, :5].itertuples(index=False), [3] if is_classes else [1, 2, 3]
    )
    terminal.line()
    terminal.line(f"Doubt is {meaning}. A hard row looks like a wrong one, so check the source.")
