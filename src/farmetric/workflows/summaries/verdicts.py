"""Scores in words, the same in the terminal and in the report."""

import math
from typing import Any

import pandas as pd

from farmetric._core.wording import format_number, percent, quote, whole_percent
from farmetric.estimators.questions.records import fitted_columns
from farmetric.scoring.decisions import weighted_rows
from farmetric.scoring.measures import FARM, LINEAR, MAJORITY, MEAN, NAMES, PLAIN
from farmetric.scoring.scored import Evaluation

_CASES = {
    "usual": "rows like the training rows",
    "known_values": "rows whose {} was seen in training",
    "new_values": "rows whose {} is new",
    "within_period": "rows whose {} is within the training period",
    "later": "rows whose {} is after the training period",
    "far": "rows that have no similar training row",
}
_RIVALS = {
    LINEAR: "a linear model",
    PLAIN: "plain k-NN",
    MAJORITY: "always giving the commonest label",
    MEAN: "always giving the mean",
}
_SHARES = {"accuracy", "balanced_accuracy", "precision", "recall", "coverage", "calibration_error"}
_SUBGROUP_NAMES = {
    "rate": "true rate",
    "mean_probability": "predicted rate",
    "flagged": "flagged",
    "mean": "mean target",
    "bias": "estimate less truth",
} | NAMES

# Scores as plain data, which a model file can hold.
Scores = dict[str, Any]


def scores_of(evaluation: Evaluation) -> Scores:
    rows = evaluation.scores.to_dict("index")
    return {
        "n_rows": len(weighted_rows(evaluation.predictions)),
        "scores": rows,
        "headline": evaluation.headline,
        "beats": evaluation.beats,
        "positive": evaluation.positive,
        "warnings": fitted_columns(evaluation.model).score_warnings,
        "cases": [] if evaluation.cases is None else _records(evaluation.cases),
    }


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    lines = frame.to_dict("records")
    return [{key: value for key, value in line.items() if pd.notna(value)} for line in lines]


def measures(scores: Scores) -> list[str]:
    """Those that the model has, the headline first."""
    found = [name for name in NAMES if name in scores["scores"][FARM]]
    return sorted(found, key=lambda name: name != scores["headline"])


def figure(measure: str, value: float | None) -> str:
    if value is None or math.isnan(value):
        return ""
    if measure in _SHARES:
        return percent(value)
    if measure == "lift":
        return f"{value:.1f}"
    return format_number(value) if measure in ("rmse", "mae") else f"{value:z.3f}"


def verdicts(scores: Scores, subject: str = FARM) -> list[str]:
    """A sentence for each rival. A lead over the trivial guess is only mentioned if in doubt."""
    measure, sentences = scores["headline"], []
    ours, sign = scores["scores"][FARM][measure], -1 if measure == "rmse" else 1
    for method, rival in _RIVALS.items():
        if method not in scores["scores"]:
            continue
        theirs, is_clear = scores["scores"][method][measure], scores["beats"].get(method)
        pair = f"{NAMES[measure]} {figure(measure, ours)} against {figure(measure, theirs)}"
        if sign * (ours - theirs) <= 0:
            sentences.append(f"{subject} does no better than {rival}: {pair}.")
        elif is_clear is False:
            sentences.append(f"{subject}'s lead over {rival} could be chance: {pair}.")
        elif method in (LINEAR, PLAIN):
            sentences.append(f"{subject} beats {rival}: {pair}.")
    return _by_case(scores) + sentences


def _by_case(scores: Scores) -> list[str]:
    """Say which rows were scored, and give the score of each other kind of row."""
    sentences = []
    for number, case in enumerate(scores.get("cases", ())):
        rows = _CASES[case["kind"]].format(quote(case.get("column", "")))
        if number == 0:
            sentences.append(f"These scores are for {rows}.")
            continue
        measure = scores["headline"] if scores["headline"] in case else "accuracy"
        method = " in cross-validation" if case["cross_validated"] else ""
        sentences.append(f"For {rows}: {NAMES[measure]} {figure(measure, case[measure])}{method}.")
    return sentences


def highlight(scores: Scores, positive: str) -> str | None:
    """What the scores mean in use. ``positive`` names the class that is looked for."""
    ours = scores["scores"][FARM]
    if "coverage" in ours:
        return (
            f"An estimate is off by {figure('mae', ours['mae'])} on average (MAE), and "
            f"{percent(ours['coverage'])} of the true values lie inside their 90% range."
        )
    if not math.isfinite(ours.get("lift", math.nan)):
        return None
    ranks, share = "the tenth of the rows that it ranks likeliest", common_share(scores)
    if share is not None:
        return (
            f"In {ranks}, {whole_percent(min(1, ours['lift'] * share))} have {positive}, against "
            f"{share:.0%} of all the rows."
        )
    return (
        f"{ranks.capitalize()} holds {ours['lift'] / 10:.0%} of those with {positive}, "
        f"{ours['lift']:.1f} times what chance would give."
    )


def common_share(scores: Scores) -> float | None:
    """That of the class that is looked for, if a tenth of the rows is too few to hold it all."""
    # A guess ranks all rows alike, so its precision is the class's share.
    share = scores["scores"].get(MAJORITY, {}).get("average_precision", 0)
    return share if share > 0.1 else None


def written_subgroups(subgroups: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """A header and its lines, with each figure's interval in brackets."""
    names = [name for name in subgroups if f"{name}_low" in subgroups]

    def cell(line: pd.Series, name: str) -> str:
        value, low, high = line[[name, f"{name}_low", f"{name}_high"]]
        if name in ("mean", "bias", "mae", "rmse"):
            scale = subgroups["mae"].median()
            texts = [format_number(x, scale) for x in (value, low, high)]
        elif name == "auc":
            texts = [f"{x:.2f}" for x in (value, low, high)]
        else:
            texts = [f"{value:.0%}", f"{100 * low:.0f}", f"{100 * high:.0f}"]
        return (
            "" if pd.isna(value) else texts[0] if pd.isna(low) else "{} ({} to {})".format(*texts)
        )

    lines = [
        [str(group), f"{line['n_rows']:,.0f}", *(cell(line, name) for name in names)]
        for group, line in subgroups.iterrows()
    ]
    return [str(subgroups.index.name), "rows", *(_SUBGROUP_NAMES[name] for name in names)], lines
