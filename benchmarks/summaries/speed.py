"""How long a fit, an answer, a request and a screen take."""

import pandas as pd
from scipy.stats import gmean

from benchmarks.real_tables import CLASSES, NUMBERS
from benchmarks.summaries import listed, read, two

PEERS = {"catboost_row": "CatBoost", "lightgbm_batch": "LightGBM", "shap": "CatBoost's SHAP"}
JOBS = {
    "One row": ("row", "catboost_row"),
    "One row, compact": ("compact_row", "catboost_row"),
    "A batch": ("batch", "lightgbm_batch"),
    "A batch, compact": ("compact_batch", "lightgbm_batch"),
    "Fast reasons": ("reasons", "shap"),
    "Reasons, compact": ("compact_reasons", "shap"),
}


def fit_ratios() -> pd.Series:
    found = read("table_speed").loc["farm"]
    return found["farm"] / found["catboost"]


def fit_times() -> pd.DataFrame:
    found, ratios = read("table_speed").loc["farm"], fit_ratios()
    lines = [
        [
            kind,
            *found.loc[tables, ["farm", "catboost", "lightgbm"]].sum().map("{:.1f}".format),
            *map(two, (gmean(ratios[tables]), ratios[tables].max())),
            f"{found.loc[tables, 'short'].median():.1f}",
        ]
        for kind, tables in (("Classes", list(CLASSES)), ("Numbers", list(NUMBERS)))
    ]
    header = "Nine tables", "farmetric", "CatBoost", "LightGBM"
    return listed(lines, *header, "Over CatBoost's", "Worst", "200 rows")


def first_fits() -> pd.DataFrame:
    found = read("first_fit").droplevel("set")
    lines = [[f"`{x.Index}`", f"{x.first:.1f}", f"{x.later:.1f}"] for x in found.itertuples()]
    return listed(lines, "Seconds", "In a new environment", "In a later process")


def answer_ratios(job: str) -> pd.Series:
    found, (ours, theirs) = read("answers").loc["farm"], JOBS[job]
    return found[ours] / found[theirs]


def answer_times() -> pd.DataFrame:
    found, lines = read("answers").loc["farm"], []
    for job, (key, peer) in JOBS.items():
        ratios, median = answer_ratios(job), f"{1e6 * found[key].median():,.0f}"
        lines.append([job, median, PEERS[peer], two(gmean(ratios)), two(ratios.max())])
    return listed(lines, "Job", "Median µs a row", "Peer", "Over the peer's", "Worst")


def server() -> pd.DataFrame:
    found = read("serving").loc["http"].set_index("server", append=True)
    cells = found.apply(lambda x: f"{x['rate']:,.0f} ({1e3 * x['p99']:.0f} ms)", axis=1).unstack()
    names = {"full": "Full model", "compact": "Compact model", "catboost": "CatBoost"}
    return cells[list(names)].rename(columns=names).rename_axis("Table")


def explorer() -> pd.DataFrame:
    found = read("explorer").loc["farm"].sort_values("rows")
    lines = [
        [
            f"{x.rows:,}",
            *(f"{each:.1f} s" for each in (x.first, x.arranged)),
            *(f"{each:.0f} ms" for each in (x.answer, x.reasons, x.slow_frame)),
        ]
        for x in found.itertuples()
    ]
    header = "Rows", "First screen", "Arranged map", "An edit's answer", "Its reasons"
    return listed(lines, *header, "Slow frame")


def commands() -> pd.DataFrame:
    found = read("startup").loc["farm", ["import", "predict", "similar", "explain", "add"]]
    return found.map("{:.1f}".format).rename_axis("Seconds")


SUMMARIES = fit_times, first_fits, answer_times, server, explorer, commands
