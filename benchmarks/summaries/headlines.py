"""The figures that the README repeats."""

import pandas as pd
from scipy.stats import gmean

from benchmarks.summaries import accuracy, decimal, listed, paper, percent, speed, two


def headlines() -> pd.DataFrame:
    arena, small = accuracy.tabarena_ratios().apply(gmean), paper.by_variant("table1", "error")
    held = accuracy.by_condition("held").groupby(level=0).mean()
    held = held.loc[["ordinary", "each row twice", "later rows"]].map(percent)
    search = accuracy.search_scores().loc["banking77_minilm: all labels"]
    fit_times = speed.fit_ratios()
    lines = [
        [
            "Error relative to CatBoost's defaults, on 20 of TabArena's tables",
            decimal(arena["farmetric"]),
            f"Tuned CatBoost {decimal(arena['CatBoost, tuned'])}, "
            f"TabPFN-3 {decimal(arena['TabPFN-3'])}",
        ],
        [
            "Fit time relative to CatBoost's, on 18 other tables",
            f"{two(gmean(fit_times))}, and {two(fit_times.max())} on the worst table",
            "CatBoost 1",
        ],
        [
            "Coverage of 90% intervals: shuffled rows, duplicated rows, later rows",
            ", ".join(held["farm"]),
            f"MAPIE {', '.join(held['lightgbm'])}",
        ],
        [
            "Retrieval of 77 intents from sentence embeddings: MAP@R",
            two(search["adapter"]),
            f"Raw {two(search['raw'])}",
        ],
        [
            "3-NN error on the paper's 12 small sets",
            decimal(small["FARM_c"].mean()),
            f"The paper {decimal(paper.quoted('table1')['FARM_c'].mean())}",
        ],
        ["Speed of `FARM`'s fit", f"{paper.slowdowns()['PyLMNN']:.0f}×", "PyLMNN 1×"],
    ]
    return listed(lines, "What", "farmetric", "Compared with")


SUMMARIES = (headlines,)
