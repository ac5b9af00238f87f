"""The figures that the README repeats."""

import pandas as pd
from scipy.stats import gmean

from benchmarks.real_tables import CLASSES
from benchmarks.summaries import accuracy, decimal, listed, paper, percent, speed, two


def headlines() -> pd.DataFrame:
    arena, small = accuracy.tabarena_ratios().apply(gmean), paper.by_variant("table1", "error")
    held = accuracy.by_condition("held").groupby(level=0).mean()
    held = held.loc[["ordinary", "each row twice", "later rows"]].map(percent)
    wrong = accuracy.suspects().loc[list(CLASSES)].mean()
    search = accuracy.search_scores().loc["banking77_minilm: all labels"]
    times = {
        "Time of a fit, over CatBoost's": speed.fit_ratios(),
        "Time of one row, over CatBoost's": speed.answer_ratios("One row"),
        "Time of fast reasons, over SHAP's": speed.answer_ratios("Fast reasons"),
    }
    lines = [
        [
            "Error over CatBoost's defaults, on 20 of TabArena's tables",
            decimal(arena["farmetric"]),
            f"Tuned CatBoost {decimal(arena['CatBoost, tuned'])}, "
            f"TabPFN-3 {decimal(arena['TabPFN-3'])}",
        ],
        *([what, two(gmean(x)), f"Worst table {two(x.max())}"] for what, x in times.items()),
        [
            "Rows inside the 90% ranges: shuffled, after a join, later in time",
            ", ".join(held["farm"]),
            f"MAPIE {', '.join(held['lightgbm'])}",
        ],
        [
            "Average precision in finding flipped labels",
            two(wrong["precision"]),
            f"cleanlab {two(wrong['peer_precision'])}",
        ],
        ["MAP@R of banking77's embeddings", two(search["adapter"]), f"Raw {two(search['raw'])}"],
        [
            "3-NN error on the paper's 12 small sets",
            decimal(small["FARM_c"].mean()),
            f"The paper {decimal(paper.quoted('table1')['FARM_c'].mean())}",
        ],
        ["Speed of `FARM`'s fit", f"{paper.slowdowns()['PyLMNN']:.0f}×", "PyLMNN 1×"],
    ]
    return listed(lines, "What", "farmetric", "Beside it")


SUMMARIES = (headlines,)
