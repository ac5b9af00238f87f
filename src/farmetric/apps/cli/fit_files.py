"""Write the files of `fit` and `metric`: the model, its report and its ranked columns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from farmetric._core.atomic import atomic_path
from farmetric.apps.cli.messages import say
from farmetric.apps.cli.output import check_columns_path, check_suffix, write_columns
from farmetric.workflows.job import Listener

if TYPE_CHECKING:
    from farmetric.workflows.fitting.base import FitResult
    from farmetric.workflows.summaries.model import ModelSummary


@dataclass(frozen=True)
class FitFiles:
    """These are the paths that a fit writes, each if it is given. Bad names are refused at once."""

    output: str | None = None
    report: str | None = None
    columns: str | None = None

    def __post_init__(self) -> None:
        check_columns_path(self.columns)
        check_suffix(self.output, "model.farm")
        check_suffix(self.report, "report.html")

    def save(self, result: "FitResult", notes: list[str], listener: Listener) -> None:
        """Write the model and the report. Neither replaces an older file until both are whole."""
        with result.saving(self.output):
            if self.report is None:
                return
            from farmetric.apps.report import write_report

            listener.on_status("Writing the report")
            facts = result.facts
            with atomic_path(self.report) as page:
                write_report(
                    result.model,
                    result.evaluation,
                    page,
                    target=facts.target,
                    source=facts.source,
                    notes=notes,
                )

    def finish(self, summary: "ModelSummary", listener: Listener) -> None:
        """Write the ranked columns, and say what became of the report and the model."""
        from farmetric.apps.cli.description import privacy_notice

        write_columns(summary, self.columns)
        if self.report is not None:
            say(f"Wrote the report to {self.report}.")
        if self.output is None:
            listener.note("The model was not saved. Add -o model.farm to keep it.")
            return
        if summary.adaptation is not None:
            contents = "It holds the rows, so share it only as you would share those."
        elif summary.holds_training_rows:
            contents = privacy_notice(summary)
        else:
            contents = "It supports `transform` and `inspect`, and holds no rows."
        say(f"Saved {self.output}. {contents}")
