"""Suspect targets beside cleanlab, counterfactuals beside DiCE, and the steadiness of segments."""

import warnings
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, average_precision_score
from sklearn.model_selection import KFold

import farmetric
from benchmarks import command
from benchmarks.real_tables import TARGETS, Split, farm, lightgbm, split

SPOILED, SEEDS, ASKED, ASKED_OF_DICE = 0.05, (0, 1), 40, 10


def spoiled(rows: Split, seed: int) -> tuple[Split, np.ndarray]:
    """A spoiled row gets any other class, or the number of another row."""
    rng, y = np.random.default_rng(seed), rows.y.copy()
    some = rng.permutation(len(y))[: round(SPOILED * len(y))]
    if rows.is_number:
        y[some] = rng.choice(y, len(some))
    else:
        y[some] = (y[some] + rng.integers(1, y.max() + 1, len(some))) % (y.max() + 1)
    return replace(rows, y=y), y != rows.y


def cleanlab_doubts(rows: Split, seed: int) -> np.ndarray:
    from cleanlab import rank
    from cleanlab.regression import rank as regression

    found = np.empty(len(rows.y) if rows.is_number else (len(rows.y), rows.y.max() + 1))
    for train, test in KFold(5, shuffle=True, random_state=seed).split(rows.X):
        model = lightgbm(replace(rows, X=rows.X.iloc[train], y=rows.y[train]), seed)
        found[test] = (model.predict if rows.is_number else model.predict_proba)(rows.X.iloc[test])
    if rows.is_number:
        # The size of the residual, and cleanlab's default.
        return np.abs(found - rows.y), -regression.get_label_quality_scores(rows.y, found)
    return [-rank.get_label_quality_scores(rows.y, found)] * 2


def suspects(dataset, folder):
    found = []
    for seed in SEEDS:
        rows, is_wrong = spoiled(split(dataset, folder, seed), seed)
        ours = farmetric.suspects(farm(rows, seed))["doubt"].sort_index()
        found.append(
            [average_precision_score(is_wrong, x) for x in (ours, *cleanlab_doubts(rows, seed))]
        )
    return dict(
        zip(["precision", "plain_precision", "peer_precision"], np.mean(found, axis=0), strict=True)
    )


def segments(dataset, folder):
    rows = split(dataset, folder, 1)
    first, second = (farmetric.segments(farm(rows, seed)) for seed in SEEDS)
    summary = first.summary
    fits = 2 / (1 / summary["precision"] + 1 / summary["recall"])
    return {
        "counts": f"{len(summary)}; {len(second.summary)}",
        "agreement": adjusted_rand_score(first.labels, second.labels),
        "fit": np.average(fits.fillna(0), weights=summary["size"]),
    }


def wishes(rows: Split, model) -> list[tuple[pd.DataFrame, object]]:
    """Each row wants its second likeliest class, or at least half a standard deviation more."""
    asked = rows.test[: 4 * ASKED]
    if rows.is_number:
        lows = model.predict(asked) + rows.y.std() / 2
        places = np.flatnonzero(lows < np.quantile(rows.y, 0.95))[:ASKED]
        return [(asked.iloc[[i]], (lows[i], rows.y.max())) for i in places]
    seconds = np.argsort(-model.predict_proba(asked[:ASKED]))[:, 1]
    return [(asked.iloc[[i]], int(label)) for i, label in enumerate(seconds)]


def judged(model, asked, propose) -> dict:
    """Each row's best proposal, by the model's own answer to it."""
    changes, familiar, kept = [], [], model.get_support()
    for row, want in asked:
        found = propose(row, want)[row.columns[kept]]
        if len(found):
            guesses = model.predict(found)
            found = found[
                (guesses >= want[0]) & (guesses <= want[1])
                if isinstance(want, tuple)
                else guesses == want
            ]
        if len(found):
            ours, theirs = found.to_numpy(object), row[found.columns].to_numpy(object)
            counts = ((ours != theirs) & ~(pd.isna(ours) & pd.isna(theirs))).sum(axis=1)
            changes.append(counts.min())
            familiar.append(model.novelty(found.iloc[[counts.argmin()]])[0] <= 0.99)
    return {
        "valid": len(changes) / len(asked),
        "changes": np.median(changes),
        "familiar": np.mean(familiar),
    }


def dice(rows: Split, model):
    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    X = rows.X.loc[:, model.get_support()]
    numbers = [name for name in X if X[name].dtype.kind in "iuf"]
    X = X.astype({name: object for name in X if name not in numbers})
    data = dice_ml.Data(
        dataframe=X.assign(_target=rows.y), continuous_features=numbers, outcome_name="_target"
    )
    kind = "regressor" if rows.is_number else "classifier"
    explainer = dice_ml.Dice(
        data, dice_ml.Model(model, backend="sklearn", model_type=kind), "random"
    )

    def propose(row, want):
        goal = {"desired_range": list(want)} if rows.is_number else {"desired_class": want}
        with (
            suppress(UserConfigValidationException),
            redirect_stdout(StringIO()),
            redirect_stderr(StringIO()),
        ):
            found = explainer.generate_counterfactuals(row[X.columns], 3, random_seed=0, **goal)
            [example] = found.cf_examples_list
            best = (
                example.final_cfs_df
                if example.final_cfs_df_sparse is None
                else example.final_cfs_df_sparse
            )
            return best.astype(dict.fromkeys(numbers, float))
        return X[:0]

    return propose


def counterfactuals(dataset, folder):
    rows = split(dataset, folder, 1)
    model = farm(rows, 0)
    asked = wishes(rows, model)
    found = judged(model, asked, lambda row, want: farmetric.counterfactuals(model, row, want))
    # DiCE takes no missing value, in its table or in a row.
    fills = rows.X.mode().iloc[0].to_dict()
    rows, asked = replace(rows, X=rows.X.fillna(fills)), [(x.fillna(fills), w) for x, w in asked]
    # Nor does it take a category that its table lacks.
    words = [name for name in rows.X if rows.X[name].dtype.kind not in "iuf"]
    asked = [
        (x.assign(**{n: fills[n] for n in words if not x[n].isin(rows.X[n]).all()}), w)
        for x, w in asked
    ]
    peer = judged(model, asked[:ASKED_OF_DICE], dice(rows, model))
    return found | {f"peer_{name}": value for name, value in peer.items()}


METHODS = {each.__name__: each for each in (suspects, segments, counterfactuals)}


def measure(dataset, method, folder, results):
    with warnings.catch_warnings(action="ignore"):
        return [{"set": dataset, "method": method} | METHODS[method](dataset, folder)]


if __name__ == "__main__":
    command.run("questions", __doc__, TARGETS, METHODS, measure)
