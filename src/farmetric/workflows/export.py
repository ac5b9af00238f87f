"""Distil a saved predictor into a compact model, and write that as .farm, .onnx or .sql."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from farmetric._core.errors import Option, UsageError
from farmetric._core.wording import quote, quote_list
from farmetric.data.files import match_columns
from farmetric.distillation.model import Fidelity
from farmetric.predictor.capabilities import Predicts
from farmetric.workflows.job import Job, Listener
from farmetric.workflows.models import load_estimator, open_with


@dataclass(frozen=True)
class ExportResult:
    """An export has its ``fidelity``, and a sentence for each constraint that it ``promises``.

    For ONNX and SQL, ``input_types`` has the type that each column must have.
    """

    fidelity: Fidelity
    promises: list[str]
    input_types: list[tuple[str, str]]


@dataclass(frozen=True, kw_only=True)
class ExportJob(Job):
    """This job exports the file ``model`` in the format that the name ``output`` ends in.

    The answer is monotone in the ``increasing`` and ``decreasing`` columns. Columns that identify
    subjects are left out unless ``include`` names them. SQL reads the ``table`` of that name.
    """

    model: str
    output: str
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    include: Sequence[str] = ()
    table: str | None = None

    def run(self, listener: Listener) -> ExportResult:
        """Write the compact model."""
        suffix = Path(self.output).suffix.lower()
        if self.table is not None and suffix != ".sql":
            raise UsageError(Option("table"), " is for SQL. Leave it out, or end the name in .sql.")
        saved, _ = open_with(self.model, Predicts)
        columns = list(saved.kinds)
        monotone = self._monotone(columns)

        # This loads scikit-learn, which a refusal should not wait for.
        from farmetric.exports import export, export_inputs

        listener.on_status("Writing the compact model")
        include = match_columns(columns, self.include)
        compact = export(
            self.with_effort(load_estimator(saved)),
            self.output,
            monotone=monotone,
            include=include,
            table="input" if self.table is None else self.table,
        )
        record = compact._model()
        unused = [name for name in monotone if name not in record.monotone]
        if unused:
            listener.note(
                f"The model does not use {quote_list(unused)}, so those change nothing either way."
            )
        inputs = [] if suffix == ".farm" else export_inputs(compact)
        if suffix == ".sql":
            input_types = [(column.name, column.describe_sql_type()) for column in inputs]
        else:
            input_types = [(column.name, column.describe_onnx_type()) for column in inputs]
        promises = list(record.monotone_sentences(saved.facts.get("target")))
        return ExportResult(record.fidelity, promises, input_types)

    def _monotone(self, columns: list[str]) -> dict[str, int]:
        """Return 1 for each increasing column, and -1 for each decreasing one."""
        increasing = match_columns(columns, self.increasing)
        decreasing = match_columns(columns, self.decreasing)
        contradicting = [name for name in increasing if name in decreasing]
        if contradicting:
            raise UsageError(
                f"{quote(contradicting[0])} cannot be both ",
                Option("increasing"),
                " and ",
                Option("decreasing"),
                ".",
            )
        return dict.fromkeys(increasing, 1) | dict.fromkeys(decreasing, -1)
