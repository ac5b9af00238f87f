"""Gather what a report shows, fill its templates, and write the file."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from farmetric import __version__
from farmetric._core.arrays import Array
from farmetric._core.atomic import atomic_path
from farmetric._core.errors import InputError, Message
from farmetric._core.notes import TableWarning
from farmetric._core.wording import (
    format_class,
    format_count,
    format_number,
    one_line,
    percent,
    whole_percent,
)
from farmetric.apps.report.confusion import summarise_confusion
from farmetric.apps.report.examples import choose_examples
from farmetric.apps.report.figures import draw_metric_pictures, draw_pictures
from farmetric.apps.report.summary import Findings, group_columns, summarise_scores
from farmetric.data.tables.cells import format_cell
from farmetric.distillation.model import Compact
from farmetric.estimators.metric import FARMMetric
from farmetric.estimators.questions.records import predicting_record
from farmetric.estimators.questions.relations import format_strength
from farmetric.plots.labels import short_labels
from farmetric.predictor.capabilities import StoresTable
from farmetric.predictor.model import Model
from farmetric.predictor.targets.scores import LINEAR, MAJORITY, MEAN, PLAIN
from farmetric.scoring.measures import FARM, NAMES
from farmetric.scoring.scored import Evaluation
from farmetric.storage.facts import Facts
from farmetric.workflows.summaries import verdicts
from farmetric.workflows.summaries.metric import NewRowsScore, metric_verdict
from farmetric.workflows.summaries.model import summarise_estimator


def write_report(
    model: Any,
    evaluation: Evaluation | None,
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    source: str | None = None,
    notes: Iterable[str] = (),
) -> None:
    """Write one HTML file that works offline, for a reader who does not know the method.

    It shows the values of up to four scored rows, the ids and targets of their nearest training
    rows, and for regression those of the largest residuals. A failure leaves an existing file as it
    was.

    Parameters
    ----------
    model : FARMClassifier, FARMRegressor, CompactModel or FARMMetric
        Fitted.
    evaluation : Evaluation or None
        From `evaluate` of this model, or from `assess` on the table that it was fitted on. None
        for a `FARMMetric`, whose page has its own held-out score and shows no cells.
    path : str or path-like
    target : str, optional
        The name of the target, to show on the page.
    source : str, optional
        The name of the table, such as its file name.
    notes : iterable of str, default=()
        Plain sentences to add to the notes on the data.

    Raises
    ------
    ValueError
        If the evaluation is of another model, or the file cannot be written.
    """
    if isinstance(notes, str):
        notes = [notes]
    notes = list(dict.fromkeys(notes))
    if isinstance(model, FARMMetric) and evaluation is None:
        write_metric_report(model, None, path, target, source, notes)
        return
    # This refuses a model that predicts nothing.
    predicting_record(model, "write_report")
    if not isinstance(evaluation, Evaluation):
        raise TypeError(
            "evaluation must be the result of farmetric.evaluate or farmetric.assess, "
            f"not {type(evaluation).__name__}."
        )
    is_of_test_fit = _is_of_test_fit(model, evaluation)
    findings = summarise_scores(evaluation)
    write_findings(model, findings, evaluation, is_of_test_fit, path, target, source, notes)


def write_findings(
    model: Any,
    findings: Findings,
    evaluation: Evaluation,
    is_of_test_fit: bool,
    path: str | os.PathLike[str],
    target: str | None,
    source: str | None,
    notes: list[str],
) -> None:
    """Write a predictor's report. Its pictures, mistakes and examples are of the ``evaluation``."""
    confusion = evaluation.confusion
    summary = summarise_estimator(model, Facts(target=target), evaluation.positive)
    with _report_writer("report", path) as render:
        render(
            target=target,
            source=source,
            notes=notes,
            model=model,
            is_of_test_fit=is_of_test_fit,
            summary=summary,
            columns=group_columns(summary),
            n_rows=summary.n_rows,
            findings=findings,
            confusion=None if confusion is None else summarise_confusion(confusion),
            pictures=draw_pictures(model, evaluation),
            examples=choose_examples(model, evaluation, is_of_test_fit, findings.threshold),
        )


def write_metric_report(
    model: FARMMetric,
    new_rows: NewRowsScore | None,
    path: str | os.PathLike[str],
    target: str | None,
    source: str | None,
    notes: list[str],
) -> None:
    """Write the report of a `FARMMetric`, with the score and the map of any ``new_rows``."""
    summary = summarise_estimator(model, Facts(target=target))
    score = summary.metric_score
    with _report_writer("metric", path) as render:
        render(
            target=target,
            source=source,
            notes=notes,
            model=model,
            summary=summary,
            n_rows=summary.n_rows,
            columns=group_columns(summary),
            score=score,
            verdict=None if score is None else metric_verdict(score),
            new_rows=new_rows,
            relations=summary.relations,
            pictures=draw_metric_pictures(model, new_rows),
        )


@contextmanager
def _report_writer(template: str, path: str | os.PathLike[str]) -> Iterator[Callable[..., None]]:
    """Yield a function that fills the template. The file is replaced only once that has worked."""
    with atomic_path(path, holds_rows=True) as temporary, warnings.catch_warnings():
        # Scoring these rows has already warned of all that is odd in them.
        warnings.simplefilter("ignore", TableWarning)

        def render(**values: Any) -> None:
            page = _environment().get_template(f"{template}.html.jinja")
            text = page.render(version=__version__, **values)
            temporary.write_text(text, encoding="utf-8", errors="backslashreplace")

        yield render


def _is_of_test_fit(model: Any, evaluation: Evaluation) -> bool:
    """Tell whether an evaluation is of the test fit of `assess`, and not of the model itself.

    Raise an InputError if it can be of neither.
    """
    record = predicting_record(model, "write_report")
    scored_record = predicting_record(evaluation.model, "write_report")
    if np.array_equal(_fingerprint(scored_record), _fingerprint(record)):
        return False
    # Only `assess` fits a linear baseline.
    is_from_assess = LINEAR in evaluation.beats
    is_same_estimator = type(model) is type(evaluation.model)
    has_known_columns = set(scored_record.columns.schema.names) <= set(record.columns.schema.names)
    scored_classes = set(getattr(evaluation.model, "classes_", ()))
    has_known_classes = scored_classes <= set(getattr(model, "classes_", ()))
    if not (is_from_assess and is_same_estimator and has_known_columns and has_known_classes):
        raise InputError(
            "The evaluation is of another model. Pass evaluate(model, X, y), or "
            "assess(model, X, y) with the table that the model was fitted on."
        )
    return True


def _fingerprint(record: Model | Compact) -> Array:
    """Return a fitted array by which two fits can be told apart."""
    if isinstance(record, StoresTable):
        return record.points
    return record.student.forests[0].values


def format_thousands(count: int) -> str:
    """Write a count with separators of thousands."""
    return f"{count:,}"


def _environment() -> Environment:
    """Return the templates' environment, in which each function has its Python name."""
    environment = Environment(
        loader=PackageLoader("farmetric.apps.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        FARM=FARM,
        LINEAR=LINEAR,
        MAJORITY=MAJORITY,
        MEAN=MEAN,
        PLAIN=PLAIN,
        NAMES=NAMES,
        Message=Message,
        format_class=format_class,
        verdicts=verdicts,
    )
    environment.filters.update(
        format_cell=format_cell,
        format_count=format_count,
        format_number=format_number,
        format_strength=format_strength,
        format_thousands=format_thousands,
        one_line=one_line,
        percent=percent,
        short_labels=short_labels,
        whole_percent=whole_percent,
    )
    return environment
