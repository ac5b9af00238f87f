"""Fill the templates and write the file."""

import os
import warnings
from collections.abc import Iterable

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from farmetric import __version__
from farmetric.analysis import Evaluation
from farmetric.analysis.reasons import UPSETS
from farmetric.analysis.rows import check_classifier
from farmetric.atomic import atomic_path
from farmetric.estimators.classifier import FARMClassifier
from farmetric.plots.labels import labels
from farmetric.report.confusion import summarise_confusion
from farmetric.report.examples import choose_examples
from farmetric.report.figures import draw_pictures
from farmetric.report.summary import summarise_columns, summarise_scores
from farmetric.tables import TableWarning
from farmetric.wording import (
    chance,
    counted,
    one_line,
    percent,
)


def write_report(
    model: FARMClassifier,
    evaluation: Evaluation,
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    source: str | None = None,
    notes: Iterable[str] = (),
) -> None:
    """Write one HTML file that works offline, for a reader who does not know the method.

    It shows cells of up to four scored rows, and the ids and labels of their nearest training
    rows. A failure leaves an existing file as it was.

    Parameters
    ----------
    model : FARMClassifier
        Fitted.
    evaluation : Evaluation
        From `evaluate` of this model, or from `assess` on the table that it was fitted on.
    path : str or path-like
    target : str, optional
        What the labels are, such as the name of their column.
    source : str, optional
        What the table is, such as the name of its file.
    notes : iterable of str, default=()
        Plain sentences to add to the notes on the data.

    Raises
    ------
    ValueError
        If the evaluation is of another model, or the file cannot be written.
    """
    check_classifier(model, "write_report")
    is_copy = _scores_a_copy(model, evaluation)
    with atomic_path(path) as temporary, warnings.catch_warnings():
        # Scoring these rows has already warned of all that is odd in them.
        warnings.simplefilter("ignore", TableWarning)
        template = _environment().get_template("report.html.jinja")
        page = template.render(
            version=__version__,
            target=target,
            source=source,
            notes=list(dict.fromkeys([notes] if isinstance(notes, str) else notes)),
            model=model,
            scored_copy=evaluation.model if is_copy else None,
            columns=summarise_columns(model),
            scores=summarise_scores(evaluation),
            confusion=summarise_confusion(evaluation.confusion),
            pictures=draw_pictures(model, evaluation),
            upsets=UPSETS,
            examples=choose_examples(evaluation),
        )
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")


def _scores_a_copy(model: FARMClassifier, evaluation: Evaluation) -> bool:
    """Whether `assess` scored a fit on part of the rows, in place of the model itself."""
    if not isinstance(evaluation, Evaluation):
        raise TypeError(
            "evaluation must be the result of farmetric.evaluate or farmetric.assess, "
            f"not {type(evaluation).__name__}."
        )
    scored = evaluation.model
    if np.array_equal(scored._points, model._points):
        return False
    if (
        evaluation.plain_is_as_good is None
        or not set(scored._schema.names) <= set(model._schema.names)
        or not set(scored.classes_) <= set(model.classes_)
    ):
        raise ValueError(
            "The evaluation is of another model. Pass evaluate(model, X, y), or "
            "assess(model, X, y) with the table that the model was fitted on."
        )
    return True


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("farmetric.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        chance=chance,
        counted=counted,
        number="{:,}".format,
        percent=percent,
        printable=one_line,
        short=lambda names: labels(names, 48),
    )
    return environment
