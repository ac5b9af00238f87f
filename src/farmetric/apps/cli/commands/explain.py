"""Show the columns and the neighbours behind a prediction

Each column's contribution leads from a typical row's probability, or estimate,
to this row's. Without --row the first 10 rows are shown; -o and --json cover
every row. --reasons gives one line a row, from which a letter can be written.
For more than a few hundred rows, add --fast.

examples:
  farmetric explain model.farm new.csv --row C-1042
  farmetric explain model.farm new.csv --reasons 4 --fast -o reasons.xlsx
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from os.path import expanduser
from typing import Any

from farmetric._core.effort import HasEffort
from farmetric._core.errors import InputError
from farmetric._core.wording import format_class, format_number, percent, quote_list
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import note, status

USAGE = "MODEL TABLE [--row ID]"
_MOST_COLUMNS, _MOST_NEIGHBOURS = 10, 5


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to explain")
    shared.add_row(parser)
    shared.add_id(parser)
    shared.add_carry(parser)
    shared.add_positive(parser)
    add = parser.add_argument
    add(
        "--reasons",
        type=shared.whole_number(1),
        metavar="N",
        help="a table of each row's N strongest reasons, for the positive class",
    )
    add(
        "--wording",
        metavar="FILE",
        type=expanduser,
        help="for --reasons, a table of two columns: a column's name, and your words for it",
    )
    add(
        "--fast",
        action="store_true",
        help="take the contributions from trees that follow the model",
    )
    shared.add_output(parser, "write a .csv, .tsv, .parquet or .xlsx table")
    shared.add_bom(parser)
    shared.add_json(parser)
    shared.add_scheduler(parser)


def run(options: Namespace) -> None:
    from farmetric.apps.cli import terminal
    from farmetric.apps.cli.new_rows import NewRows
    from farmetric.apps.cli.output import (
        is_on_screen,
        rounded,
        wants_json,
        write_json,
        write_rows,
    )
    from farmetric.apps.cli.saved import open_predictor
    from farmetric.apps.cli.scoring import write_folder
    from farmetric.questions.layouts import explanation_items

    output = options.output or "-"
    saved, model = open_predictor(options.model)
    rows = NewRows(saved, options)
    if options.wording is not None and options.reasons is None:
        raise shared.UsageError("--wording is for the table of reasons. Add --reasons N.")
    wording = options.wording and _read_wording(options.wording, list(saved.kinds))
    explainer = _Explainer(model, options, saved.n_jobs, wording)

    if options.scheduler is not None:
        if explainer.is_slow:
            raise shared.UsageError("--scheduler is for many rows, which need --fast. Add that.")
        write_folder(saved, options, explainer.for_workers)
    elif not options.reasons and wants_json(output, options.json):
        batches = explainer.batches(rows)
        write_json(
            (x for part, why in batches for x in explanation_items(why, part[rows.carried])),
            output,
        )
    elif options.reasons or options.output is not None:
        frames = explainer.frames(rows)
        if options.reasons and is_on_screen(options):
            frames = (rounded(x, "prediction" if rows.estimates else "probability") for x in frames)
        write_rows(frames, output, options.json, options.bom)
    else:
        chunks = explainer.chunks(rows)
        chunks = chunks if options.row else terminal.first_rows(chunks)
        for why in [explainer.explain(chunk[rows.needed]) for chunk in chunks]:
            for row in range(len(why.summary)):
                _show_reasons(why, row, rows.facts.target)
                if count := len(why.neighbors) // len(why.summary):
                    _show_neighbours(why.neighbors.iloc[row * count :][:count], rows.facts.target)


@dataclass
class _Explainer:
    model: Any
    options: Namespace
    n_jobs: int | None
    wording: dict[str, str] | None

    @property
    def is_slow(self) -> bool:
        from farmetric.predictor.model import Model

        return isinstance(self.model, Model) and not self.options.fast

    @cached_property
    def student(self) -> Any:
        return _student(self.model, self.n_jobs) if self.options.fast else None

    def for_workers(self) -> Any:
        """The trees are taught here, once."""
        copy = replace(self, n_jobs=1)
        copy.student = self.student
        return copy.frames

    def explain(self, X: Any) -> Any:
        from farmetric.questions.explain.explanation import explain_rows

        label = self.options.positive
        return explain_rows(
            self.model, X, label, self.n_jobs, HasEffort.effort, student=self.student
        ).warn_and_unwrap()

    def chunks(self, rows: Any) -> Any:
        return rows.chosen(3 * len(rows.needed) + 6 * getattr(self.model, "n_neighbors", 0))

    def batches(self, rows: Any) -> Iterator[tuple[Any, Any]]:
        """Some of the rows, and their explanation."""
        from farmetric.questions.explain.explanation import LONG_WAIT, MANY_ROWS

        size, count = MANY_ROWS if self.is_slow else None, 0
        for chunk in self.chunks(rows):
            if size and not count and len(chunk) > size:
                note(LONG_WAIT.format("--fast"))
            for start in range(0, len(chunk), size or len(chunk)):
                if count and size:
                    status(f"Explained {count:,} rows")
                part = chunk.iloc[start : start + (size or len(chunk))]
                count += len(part)
                yield part, self.explain(part[rows.needed])

    def frames(self, rows: Any) -> Iterator[Any]:
        from farmetric.apps.cli.output import with_ids
        from farmetric.questions.layouts import explanation_frame, reasons_as_written

        for part, why in self.batches(rows):
            if count := self.options.reasons:
                yield with_ids(
                    part, rows.carried, reasons_as_written(why.reasons(count, self.wording))
                )
            else:
                yield explanation_frame(why, part[rows.carried])


def _student(model: Any, n_jobs: int | None) -> Any:
    from farmetric.estimators.questions.fast import student_of

    status("Teaching trees to follow the model")
    return student_of(model, n_jobs, HasEffort.effort)


def _read_wording(path: str, names: list[str]) -> dict[str, str]:
    from farmetric.data.files import read_table

    frame = read_table(path, header=False, text=[1, -1]).dropna()
    if frame.shape[1] != 2:
        raise InputError(f"{path} should have two columns: a column's name, and the words for it.")
    wording = dict(zip(frame.iloc[:, 0], frame.iloc[:, 1], strict=True))
    if not wording.keys() & set(names):
        raise InputError(
            f"{path} names none of the model's columns, such as {quote_list(names, 3)}."
        )
    # The first line can be a header.
    if unknown := [name for name in frame.iloc[1:, 0] if name not in names]:
        note(f"The model has no column {quote_list(unknown)}, which {path} names.")
    return wording


def _show_reasons(why: Any, row: int, target: str | None) -> None:
    from farmetric.apps.cli import terminal
    from farmetric.data.tables.cells import format_cell
    from farmetric.questions.explain.reasons import tell

    [summary] = why.summary.iloc[[row]].itertuples()
    story = tell(why, row, _MOST_COLUMNS, minus="-")
    if story.label is None:
        what = target or "estimate"
        lower, upper = (
            format_number(x, summary.upper - summary.lower) for x in (summary.lower, summary.upper)
        )
        answer = f"{what} {story.total}, with a 90% range of {lower} to {upper}"
    else:
        what = f"chance of {format_class(target, story.label)}"
        answer = (
            f"{format_class(target, format_cell(summary.prediction))} "
            f"({percent(summary.probability)})"
        )
        if format_cell(summary.prediction) != story.label:
            answer = (
                f"{format_class(target, format_cell(summary.prediction))}, since the {what} is "
                f"{story.total}"
            )
    terminal.heading(f"Row {format_cell(summary.id)}: {answer}")
    longest = max(abs(reason.size) for reason in story.reasons)
    cells = [
        [
            reason.name if reason.value is None else f"{reason.name} = {reason.value}",
            reason.figure + story.unit,
            terminal.bar(reason.size, longest, "cyan" if reason.size > 0 else "yellow"),
        ]
        for reason in story.reasons
    ]
    cells = [
        [f"{what} for a typical row", story.baseline, ""],
        *cells,
        [f"{what} for this row", story.total, ""],
    ]
    terminal.table(["", "", ""], cells, [1])


def _show_neighbours(neighbours: Any, target: str | None) -> None:
    from farmetric.apps.cli import terminal

    cells = [
        [each.id, each.label, f"{each.distance:.3f}", f"{each.vote:z.1%}"]
        for each in neighbours.iloc[:_MOST_NEIGHBOURS].itertuples()
    ]
    if len(rest := neighbours.iloc[_MOST_NEIGHBOURS:]):
        cells.append([f"{len(rest):,} more", "", "", f"{rest['vote'].sum():z.1%}"])
    terminal.line()
    terminal.table(["nearest rows", target or "label", "distance", "weight"], cells, [2, 3])
    share = neighbours["vote"].sum()
    if round(share, 2) < 1:
        terminal.line(
            f"The neighbours count for {share:z.0%} of this prediction, and the column effects and "
            "any trees for the rest."
        )
