"""Write a saved model's distance, or distil its predictions into a compact model and write that."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from farmetric._core.errors import Option, UsageError
from farmetric._core.wording import quote, quote_list
from farmetric.data.files import match_columns
from farmetric.distillation.model import Fidelity
from farmetric.predictor.capabilities import Embeds, Predicts
from farmetric.workflows.job import Job, Listener
from farmetric.workflows.models import load_estimator, open_model

if TYPE_CHECKING:
    from farmetric.exports.formula import Formula


@dataclass(frozen=True)
class ExportResult:
    """This describes the file that was written.

    Attributes
    ----------
    input_types : list of (str, str)
        For ONNX and SQL, the type that each column must have.
    fidelity : Fidelity or None
        How well a compact model follows the full one. A distance is exact, and has None.
    promises : list of str
        A sentence for each monotone constraint.
    n_dimensions : int or None
        The number of a distance's outputs.
    """

    input_types: list[tuple[str, str]]
    fidelity: Fidelity | None = None
    promises: list[str] = field(default_factory=list)
    n_dimensions: int | None = None


@dataclass(frozen=True, kw_only=True)
class ExportJob(Job):
    """This job exports the file ``model`` in the format that the name ``output`` ends in.

    The answer is monotone in the ``increasing`` and ``decreasing`` columns. The other fields are
    the arguments of `farmetric.export`.
    """

    model: str
    output: str
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    include: Sequence[str] = ()
    table: str | None = None
    id: str | None = None
    distance: bool = False
    vector: bool = False

    def __post_init__(self) -> None:
        for name, value in ("table", self.table), ("id", self.id):
            if value is not None and self._suffix != ".sql":
                advice = " is for SQL. Leave it out, or end the name in .sql."
                raise UsageError(Option(name), advice)

    def run(self, listener: Listener) -> ExportResult:
        """Write the distance or the compact model."""
        saved = open_model(self.model)
        is_distance = self.distance or not isinstance(saved.record, Predicts)
        # FARM and FARMCV have no record.
        if is_distance and saved.record is not None:
            saved.require(Embeds, "exporting a distance")
        columns = list(saved.kinds)
        monotone = self._monotone(columns)
        include = match_columns(columns, self.include)

        # This loads scikit-learn, which a refusal should not wait for.
        from farmetric.exports import writing

        table = "input" if self.table is None else self.table
        destination = writing.Destination(self.output, table, self.id, self.vector)
        estimator = self.with_effort(load_estimator(saved))
        if is_distance:
            formula = writing.write_distance(estimator, destination, monotone, include)
            return ExportResult(self._input_types(formula), n_dimensions=len(formula.output_names))

        listener.on_status("Writing the compact model")
        compact = writing.write_predictions(estimator, destination, monotone, include)
        record = compact._model()
        unused = [name for name in monotone if name not in record.monotone]
        if unused:
            listener.note(
                f"The model does not use {quote_list(unused)}, so those change nothing either way."
            )
        input_types = []
        if self._suffix != ".farm":
            input_types = self._input_types(writing.prediction_formula(compact))
        promises = list(record.monotone_sentences(saved.facts.get("target")))
        return ExportResult(input_types, record.fidelity, promises)

    @property
    def _suffix(self) -> str:
        return Path(self.output).suffix.lower()

    def _input_types(self, formula: "Formula") -> list[tuple[str, str]]:
        if self._suffix == ".sql":
            return [(column.name, column.describe_sql_type()) for column in formula.inputs]
        return [(column.name, column.describe_onnx_type()) for column in formula.inputs]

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
