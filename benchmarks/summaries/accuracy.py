"""How accurate the table estimators and the adapter are."""

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks import comparables, conditions, embeddings, relevance, tabarena, text
from benchmarks.real_tables import CLASSES, NUMBERS, TARGETS
from benchmarks.summaries import decimal, listed, percent, read, two

BASE, *PEERS = tabarena.PUBLISHED


def tabarena_errors() -> tuple[pd.DataFrame, pd.Series]:
    """Each method's error on each table, and the errors of all the published methods."""
    found = read("tabarena", "errors")
    seeds, published = found["errors"]["farm"], found.loc["published"]
    ours = {
        "farmetric": seeds.str[0],
        "farmetric, worst seed": seeds.map(max),
        "farmetric, no trees": found["errors"]["no trees"].str[0],
    }
    errors = pd.DataFrame(ours).join(published[[BASE, *PEERS]]).loc[list(tabarena.SETS)]
    return errors, published["errors"]


def tabarena_ratios() -> pd.DataFrame:
    errors = tabarena_errors()[0]
    return errors.div(errors[BASE], axis=0)


def tabarena_methods() -> pd.DataFrame:
    (errors, field), ratios = tabarena_errors(), tabarena_ratios()
    ranks = errors.apply(lambda row: row.map(lambda x: 1 + np.sum(field[row.name] < x)), axis=1)
    columns = {
        "Geometric mean": ratios.apply(gmean).map(decimal),
        "Worst": ratios.max().map(two),
        "Mean rank": ranks.mean().map("{:.0f}".format),
    }
    return pd.DataFrame(columns).loc[ratios.apply(gmean).sort_values().index].rename_axis("Method")


def tabarena_tables() -> pd.DataFrame:
    frame = tabarena_ratios()[["farmetric", "CatBoost, tuned", "TabPFN-3"]].map(two)
    frame.insert(0, "Rows", read("tabarena")["rows"]["farm"].map("{:,.0f}".format))
    return frame.rename_axis("Table")


def real_ratios() -> pd.DataFrame:
    losses = read("tables", "losses")["losses"].unstack(0).loc[list(TARGETS)]
    means = losses.map(np.mean)
    worst = (losses["farm"] / losses["catboost"]).map(max)
    return means.div(means["catboost"], axis=0).assign(worst=worst)


def ablation() -> pd.DataFrame:
    default = read("tables", "losses")["losses"]["farm"].map(np.mean)
    losses = read("ablation", "losses")["losses"]
    settings = [
        ("Classes", CLASSES, "triplets"),
        ("Classes", CLASSES, "likelihood"),
        ("Classes", CLASSES, "euclidean"),
        ("Numbers", NUMBERS, "euclidean"),
    ]
    lines = []
    for kind, tables, metric in settings:
        ratios = (losses[metric][list(tables)].map(np.mean) / default).dropna().sort_values()
        best, worst = (f"{two(ratios.iloc[end])} ({ratios.index[end]})" for end in (0, -1))
        lines.append([kind, f'`"{metric}"`', decimal(gmean(ratios)), best, worst])
    return listed(lines, "Nine tables", "`metric`", "Geometric mean", "Best", "Worst")


def omitted_columns() -> pd.DataFrame:
    results = read("omitted", "losses", "coverages")
    names = {"multiple": "Multiple, as `predict --query` does", "single": "One median or mode"}
    lines = []
    for method, name in names.items():
        losses = results.loc[method, "losses"].map(np.mean)
        coverages = results.loc[method].loc[list(NUMBERS), "coverages"].map(np.mean)
        shares = map(percent, [coverages.mean(), coverages.min()])
        lines.append([name, two(gmean(losses)), two(losses.max()), *shares])
    return listed(lines, "Imputation", "Loss", "Worst table", "Coverage", "Lowest table")


def compact_means() -> pd.DataFrame:
    return read("compact").groupby("set").mean()


def real_tables() -> pd.DataFrame:
    ratios, losses = real_ratios(), read("steadiness", "losses")["losses"]
    columns = {
        "farmetric": ratios["farm"],
        "Worst split": ratios["worst"],
        "LightGBM": ratios["lightgbm"],
        "Linear": ratios["linear"],
        "Seeds": losses["seeds"].map(lambda x: x.max() / x.min()),
        "Noise": losses["shuffled"].str[0] / losses["seeds"].map(np.mean),
        "Compact": compact_means()["ratio"],
    }
    frame = pd.DataFrame(columns).loc[list(TARGETS)]
    frame.loc["**Geometric mean**"] = frame.apply(gmean)
    return frame.map(two).rename_axis("Table")


def coverages() -> pd.Series:
    return read("tables", "coverages")["coverages"]["farm"][list(NUMBERS)].map(np.mean)


def checks() -> pd.DataFrame:
    compact, questions = compact_means(), read("questions")
    # Each with the function that finds its worst table.
    figures = {
        "Test rows inside the 90% intervals": (coverages(), np.argmin),
        "The same for a compact model": (compact["coverage"], np.argmin),
        "A compact model's R² to the full one": (compact["r2"], np.argmin),
        "Importance shared with `permutation_importance` on test rows": (
            read("tables")["overlap"]["farm"],
            np.argmin,
        ),
        "Another seed's importances inside `uncertainty`": (
            read("steadiness")["covered"]["seeds"],
            np.argmin,
        ),
        "Fast reasons' distance from sampled ones, over their norm": (
            compact["reasons"],
            np.argmax,
        ),
        "Two seeds' segments: adjusted Rand index": (questions["agreement"]["segments"], np.argmin),
        "A segment's rule: F1": (questions["fit"]["segments"], np.argmin),
    }
    lines = []
    for name, (values, worst) in figures.items():
        table = values.dropna().index[worst(values.dropna())]
        lines.append([name, two(values.median()), f"{two(values[table])} ({table})"])
    return listed(lines, "Figure", "Median", "Worst")


def by_condition(key: str) -> pd.DataFrame:
    """By condition and table, each method's mean over its fits, and the least of ours."""
    fits = read("coverage", key)[key].unstack(0).loc[lambda x: x["farm"].map(len) > 0]
    frame = fits.map(np.mean).assign(least=fits["farm"].map(np.min))
    return frame.set_axis(frame.index.str.split(": ", expand=True))


def harder_rows() -> pd.DataFrame:
    held, off = (by_condition(key).groupby(level=0) for key in ("held", "calibration"))
    columns = {
        "Coverage": held["farm"].mean().map(percent),
        "Worst table": held["farm"].min().map(percent),
        "Worst fit": held["least"].min().map(percent),
        "MAPIE": held["lightgbm"].mean().map(percent),
        "Calibration error": off["farm"].mean().map(two),
        "LightGBM": off["lightgbm"].mean().map(two),
    }
    return (
        pd.DataFrame(columns).loc[list(conditions.CONDITIONS)].fillna("").rename_axis("Condition")
    )


def suspects() -> pd.DataFrame:
    return read("questions").loc["suspects", ["precision", "peer_precision"]]


def questions() -> pd.DataFrame:
    found = read("questions").loc["counterfactuals"]
    lines = [
        [f"Suspect {kind}: average precision", *suspects().loc[list(tables)].mean().map(two)]
        for kind, tables in (("classes", CLASSES), ("numbers", NUMBERS))
    ]
    for name, key, summary, written in (
        ("Rows that get a counterfactual", "valid", np.mean, percent),
        ("The same on the worst table", "valid", np.min, percent),
        ("Cells changed", "changes", np.mean, "{:.1f}".format),
        ("Counterfactuals with a novelty up to .99", "familiar", np.mean, percent),
    ):
        lines.append([name, *(written(summary(found[x])) for x in (key, f"peer_{key}"))])
    return listed(lines, "Figure", "farmetric", "Peer")


def selector() -> pd.DataFrame:
    found = read("table_selector", "false_shares")
    ours, boruta = found.loc["farm"].drop("simulation"), found.loc["boruta"]
    lines = [
        [
            f"{name}, {len(each)} tables",
            f"{each['real_kept'].sum():.0f} of {each['real'].sum():.0f}",
            f"{each['noise_kept'].sum():.0f}",
            two(gmean(each["ratio"])),
            two(each["ratio"].max()),
        ]
        for name, each in (
            ("`FARMSelector`", ours),
            ("`FARMSelector`", ours.loc[boruta.index]),
            ("Boruta", boruta),
        )
    ]
    return listed(lines, "Method", "Real columns kept", "Shuffled kept", "Loss", "Worst")


def false_discoveries() -> pd.DataFrame:
    found = read("table_selector", "false_shares").loc["farm", "simulation"]
    shares = pd.Series(found["false_shares"])
    line = [f"{shares.mean():.1%}", f"{shares.sem():.1%}", percent(found["power"])]
    return listed([line], "False discovery rate", "Standard error", "Real columns found")


def search_scores() -> pd.DataFrame:
    return read("embeddings", "scores")["scores"].map(np.mean).unstack(0)


def search() -> pd.DataFrame:
    names = {"raw": "Raw", "adapter": "`FARMAdapter`", "lda": "LDA", "nca": "NCA"}
    frame = search_scores().loc[list(embeddings.SETS), list(names)].rename(columns=names)
    return frame.map(two).rename_axis("Case")


def judged_search() -> pd.DataFrame:
    results = read("relevance", "raw", "adapted", "reported")
    lines = []
    for method in relevance.METHODS:
        for case in (case for case in relevance.CASES if (method, case) in results.index):
            raw, adapted, reported = results.loc[(method, case), ["raw", "adapted", "reported"]]
            gains = [(adapted - raw).mean(), (adapted - raw).min(), reported.mean()]
            signed = [f"{gain:+.3f}".replace("0.", ".").replace("-", "−") for gain in gains]
            lines.append(
                [f"`{method}`, {case}", *map(decimal, [raw.mean(), adapted.mean()]), *signed]
            )
    header = ["Raw", "Adapted", "Gain", "In the worst fold", "Gain that the fit reported"]
    return listed(lines, "nDCG@10", *header)


def valuations() -> pd.DataFrame:
    results = read("comparables", "unadjusted", "adjusted", "poor", "poor_error").loc["farm"]
    lines = [
        [
            name.replace(comparables.FIAT, "Fiat 500"),
            two(line["unadjusted"].mean()),
            two(line["adjusted"].mean()),
            two(line["adjusted"].max()),
            percent(line["poor"].mean()),
            f"{line['poor_error'].mean():.1f}×",
        ]
        for name, line in results.loc[list(comparables.SETS)].iterrows()
    ]
    header = ["Unadjusted", "Adjusted", "Worst seed", "Marked poor", "Their error over the others'"]
    return listed(lines, "Table", *header)


def texts() -> pd.DataFrame:
    names = {"accuracies": "`FARMClassifier`", "linear": "Logistic regression"}
    found = read("text", *names).loc["farm"].loc[list(text.SETS[:-1]), list(names)]
    frame = found.map(lambda x: pd.Series(x).mean())
    # The sentence model made those vectors, so the two cases have one peer.
    frame.at["banking77: sentence model", "linear"] = frame.at["banking77: vectors", "linear"]
    frame = frame.rename(columns=names)
    return frame.map(decimal).rename_axis("Accuracy")


def unknown_classes() -> pd.DataFrame:
    names = {
        "auc": "AUC of `novelty` for their rows",
        "raw_auc": "AUC of the raw distance",
        "flagged": "Their rows above .99",
        "false_flags": "Other rows above .99",
        "added": "Their accuracy after `add_rows`",
        "old_before": "The others' before",
        "old_after": "The others' after",
    }
    found = read("text", *names).loc["farm", text.SETS[-1]]
    return listed([[x, decimal(found[key].mean())] for key, x in names.items()], "Figure", "Mean")


SUMMARIES = (
    *(tabarena_methods, tabarena_tables, real_tables, ablation, checks, harder_rows, questions),
    *(selector, false_discoveries, search, judged_search, valuations, texts, unknown_classes),
    omitted_columns,
)
