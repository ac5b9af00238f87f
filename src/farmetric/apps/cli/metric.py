"""What `metric` and `inspect` print of a `FARMMetric`."""

from typing import Any

from farmetric.apps.cli import terminal
from farmetric.apps.cli.description import show_columns
from farmetric.estimators.questions.relations import written_strength
from farmetric.table_metric.model import Score
from farmetric.workflows.summaries.metric import summarise


def show_metric(description: dict[str, Any]) -> None:
    show_columns(description)
    if relations := description["relations"]:
        terminal.heading("Strongest relations")
        rows = [[x["first"], x["second"], written_strength(x), x["reads"]] for x in relations]
        terminal.table(["", "", "strength", "the distance reads"], rows, [2])
    if description["held_out"] is not None:
        found = summarise(Score(**description["held_out"]))
        terminal.heading(found.title)
        methods = "learned metric", "Euclidean, on all columns", "guessing"
        errors = f"± {found.standard_error} (standard error)", "", ""
        terminal.table(["", "", ""], zip(methods, found.figures, errors, strict=True), [1])
        terminal.line(found.sentence)
        for warning in description["warnings"]:
            terminal.line(warning)
