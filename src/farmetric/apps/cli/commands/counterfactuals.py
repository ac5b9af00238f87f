"""Find small changes that would give a row another prediction

For each row it lists a few different sets of changes, the fewest first. New
values come from near training rows. They describe the model, and are no causes.
Text, vectors, dates, the time column and columns that identify subjects are
fixed unless you name them, since a new value would be another person's.
The result has `query`, `rank`, the new `prediction`, the `changes` in words and
the kept columns. A row for which none is found is named, and has no line.

examples:
  farmetric counterfactuals loans.farm new.csv --want good --fixed age,sex
  farmetric counterfactuals loans.farm new.csv --want good --row A-17 \\
      --increase-only tenure -o options.xlsx
  farmetric counterfactuals price.farm new.csv --want 200000..250000
  farmetric counterfactuals profit.farm new.csv --want=-500..
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from farmetric._core.wording import format_class, format_number, percent
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import note

USAGE = "MODEL TABLE --want GOAL"
_LIMITS = {
    "--fixed": "not change",
    "--increase-only": "only rise",
    "--decrease-only": "only fall",
    "--free": "change, though it is fixed by default",
}


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to ask about", nargs="?")
    add = parser.add_argument
    add(
        "--want",
        required=True,
        metavar="GOAL",
        help="a class; or for a number LOW..HIGH, LOW.. or ..HIGH",
    )
    for name, limit in _LIMITS.items():
        what = f"a column that may {limit}; repeat it, or put commas between several"
        add(name, action="append", default=[], metavar="COLUMN", help=what)
    add(
        "-n",
        type=shared.whole_number(1),
        default=3,
        metavar="N",
        help="the most sets for a row (3)",
    )
    shared.add_row(parser)
    shared.add_query(parser)
    shared.add_id(parser)
    shared.add_table_output(parser)
    shared.add_json(parser)


def run(options: Namespace) -> None:
    from farmetric.apps.cli import terminal
    from farmetric.apps.cli.output import is_on_screen, write_rows
    from farmetric.apps.cli.saved import open_full
    from farmetric.apps.cli.typed_row import check_source, rows_to_ask
    from farmetric.data.files import match_columns
    from farmetric.numerics.threads import threads
    from farmetric.questions.counterfactuals.find import NO_CAUSE, as_frame, find_alternatives
    from farmetric.questions.counterfactuals.goals import Goal, freedoms

    check_source(options)
    saved, model = open_full(options.model)
    rows = rows_to_ask(saved, options)
    goal = Goal.of(model.target, _range(options.want) if rows.estimates else options.want)
    named = options.fixed, options.increase_only, options.decrease_only, options.free
    limits = freedoms(model, *(match_columns(rows.inputs, each) for each in named))
    chunks = rows.chosen(options.n * len(rows.needed))
    if is_on_screen(options) and not options.row:
        chunks = terminal.first_rows(chunks)

    def answered() -> Iterator[Any]:
        for chunk in chunks:
            with threads(saved.n_jobs) as pool:
                found = find_alternatives(model, chunk[rows.needed], goal, limits, options.n, pool)
            yield as_frame(model, chunk.index, found.warn_and_unwrap())

    if is_on_screen(options):
        for frame in answered():
            _show(frame, rows.facts.target, rows.estimates)
    else:
        write_rows(answered(), options.output, options.json, options.bom)
    note(NO_CAUSE)


def _range(text: str) -> list[float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(".."))
    except ValueError:
        raise shared.UsageError(
            f"The model estimates a number, so --want must be a range such as 100..200, 100.. or "
            f"..200, not {text!r}."
        ) from None
    return [low, high]


def _show(frame: Any, target: str | None, is_number: bool) -> None:
    from farmetric.apps.cli import terminal
    from farmetric.data.tables.cells import format_cell

    for _, lines in frame.groupby(level=0):
        terminal.heading(f"What would change {format_cell(lines['query'].iloc[0])}")
        if is_number:
            answers = [f"{target or 'estimate'} {format_number(x)}" for x in lines["prediction"]]
        else:
            pairs = zip(lines["prediction"], lines["probability"], strict=True)
            answers = [
                f"{format_class(target, format_cell(label))} ({percent(share)})"
                for label, share in pairs
            ]
        rows = []
        for rank, changes, answer in zip(lines["rank"], lines["changes"], answers, strict=True):
            first, *rest = (changes or "as it is").split("; ")
            rows += [[rank, first, answer], *(["", each, ""] for each in rest)]
        terminal.table(["", "", ""], rows)
