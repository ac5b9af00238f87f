"""Put a predictor's scores into words, which are the same in every front end."""

import math

import pandas as pd

from farmetric._core.wording import format_number, percent, quote, whole_percent
from farmetric.predictor.targets.scores import LINEAR, MAJORITY, MEAN, PLAIN
from farmetric.scoring.measures import FARM, NAMES
from farmetric.workflows.summaries.scores import ScoreSummary

_CASE_DESCRIPTIONS = {
    "usual": "rows like the training rows",
    "known_values": "rows whose {} was seen in training",
    "new_values": "rows whose {} is new",
    "within_period": "rows whose {} is within the training period",
    "later": "rows whose {} is after the training period",
    "far": "rows that have no similar training row",
}
_BASELINES = {
    LINEAR: "a linear model",
    PLAIN: "plain k-NN",
    MAJORITY: "the majority-class baseline",
    MEAN: "the mean baseline",
}
_PERCENT_MEASURES = {
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "coverage",
    "calibration_error",
}
_SUBGROUP_NAMES = {
    "rate": "observed rate",
    "mean_probability": "predicted rate",
    "flagged": "flagged",
    "mean": "mean target",
    "bias": "bias",
} | NAMES


def scored_measures(summary: ScoreSummary) -> list[str]:
    """Return the measures that the model was scored by, the headline first."""
    names = [name for name in NAMES if name in summary.model_scores]
    return sorted(names, key=lambda name: name != summary.headline)


def format_score(measure: str, value: float | None) -> str:
    """Format a score as suits its measure.

    A precision without a predicted positive is undefined. A baseline has no ranges to cover a row.
    """
    if value is None or math.isnan(value):
        return "" if measure == "coverage" else "undefined"
    if measure in _PERCENT_MEASURES:
        return percent(value)
    if measure == "lift":
        return f"{value:.1f}"
    return format_number(value) if measure in ("rmse", "mae") else f"{value:z.3f}"


def verdict_sentences(summary: ScoreSummary, subject: str = FARM) -> list[str]:
    """Return a sentence on each baseline. A lead over guessing is mentioned only if in doubt."""
    measure = summary.headline
    ours = summary.model_scores[measure]
    sign = -1 if measure == "rmse" else 1
    sentences = _case_sentences(summary)
    for method, baseline in _BASELINES.items():
        if method not in summary.scores:
            continue
        theirs = summary.scores[method][measure]
        figures = (
            f"{NAMES[measure]} {format_score(measure, ours)} against "
            f"{format_score(measure, theirs)}"
        )
        if sign * (ours - theirs) <= 0:
            sentences.append(f"{subject} does no better than {baseline}: {figures}.")
        elif summary.beats.get(method) is False:
            sentences.append(f"{subject}'s lead over {baseline} is not significant: {figures}.")
        elif method in (LINEAR, PLAIN):
            sentences.append(f"{subject} beats {baseline}: {figures}.")
    return sentences


def _case_sentences(summary: ScoreSummary) -> list[str]:
    """Say which rows were scored, and give the score of each other kind of row."""
    sentences = []
    for number, case in enumerate(summary.cases or ()):
        rows = _CASE_DESCRIPTIONS[case["kind"]].format(quote(case.get("column", "")))
        if number == 0:
            sentences.append(f"These scores are for {rows}.")
            continue
        measure = summary.headline if summary.headline in case else "accuracy"
        method = " in cross-validation" if case["cross_validated"] else ""
        sentences.append(
            f"For {rows}: {NAMES[measure]} {format_score(measure, case[measure])}{method}."
        )
    return sentences


def practical_summary(summary: ScoreSummary, positive: str) -> str | None:
    """Say what the scores mean in use. ``positive`` names the positive class."""
    ours = summary.model_scores
    if "coverage" in ours:
        return (
            f"The mean absolute error is {format_score('mae', ours['mae'])}, and the 90% "
            f"prediction intervals cover {percent(ours['coverage'])} of the true values."
        )
    if not math.isfinite(ours.get("lift", math.nan)):
        return None
    top_decile = "the top decile"
    share = high_prevalence(summary)
    if share is not None:
        return (
            f"In {top_decile}, {whole_percent(min(1, ours['lift'] * share))} have {positive}, "
            f"against {share:.0%} of all the rows."
        )
    return (
        f"{top_decile.capitalize()} holds {ours['lift'] / 10:.0%} of the rows with {positive}, a "
        f"lift of {ours['lift']:.1f}."
    )


def high_prevalence(summary: ScoreSummary) -> float | None:
    """Return the positive class's prevalence, if it is too common to fit in the top decile."""
    # A guess ranks all rows alike, so its average precision is the prevalence.
    share = summary.scores.get(MAJORITY, {}).get("average_precision", 0)
    return share if share > 0.1 else None


def subgroup_table(subgroups: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """Return a table's header and lines, with each figure's interval in brackets."""
    names = [name for name in subgroups if f"{name}_low" in subgroups]

    def cell(line: pd.Series, name: str) -> str:
        value, low, high = line[[name, f"{name}_low", f"{name}_high"]]
        if pd.isna(value):
            return "undefined"
        if name in ("mean", "bias", "mae", "rmse"):
            scale = subgroups["mae"].median()
            texts = [format_number(number, scale) for number in (value, low, high)]
        elif name == "auc":
            texts = [f"{number:.2f}" for number in (value, low, high)]
        else:
            texts = [f"{value:.0%}", f"{100 * low:.0f}", f"{100 * high:.0f}"]
        return texts[0] if pd.isna(low) else f"{texts[0]} ({texts[1]} to {texts[2]})"

    header = [str(subgroups.index.name), "rows", *(_SUBGROUP_NAMES[name] for name in names)]
    lines = [
        [str(group), f"{line['n_rows']:,.0f}", *(cell(line, name) for name in names)]
        for group, line in subgroups.iterrows()
    ]
    return header, lines
