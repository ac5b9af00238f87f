"""The time of predictions and reasons, beside CatBoost's and LightGBM's.

They take turns, on one thread each, and each has its least time. Run this on a quiet machine.
"""

import time
import warnings
from functools import partial

import farmetric
from benchmarks import command
from benchmarks.real_tables import TARGETS, catboost, coder, farm, lightgbm, split

BATCH, EXPLAINED, TURNS, CALLS = 3000, 2000, 9, 30


def seconds(call, count=1) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def in_turns(timers: dict) -> dict:
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(TURNS)]
    return {name: min(each[name] for each in rounds) for name in timers}


def answer(model, rows):
    return model.predict if rows.is_number else model.predict_proba


def measure(dataset, method, folder, results):
    from catboost import Pool

    rows = split(dataset, folder, 0)
    batch, one, some = rows.test[:BATCH], rows.test[:1], rows.test[:EXPLAINED]
    with warnings.catch_warnings(action="ignore"):
        full, cat, light = farm(rows, 0), catboost(rows, 0), lightgbm(rows, 0)
        small, ours = farmetric.compact(full), answer(full, rows)
        # The peers get their rows ready-made, with categories filled or coded.
        singles = {
            "row": partial(ours, one),
            "dict": partial(ours, one.iloc[0].to_dict()),
            "compact_row": partial(answer(small, rows), one),
            "catboost_row": partial(answer(cat.model, rows), cat.prepare(one), thread_count=1),
        }
        found = in_turns({name: partial(seconds, call, CALLS) for name, call in singles.items()})
        timers = {
            "batch": partial(seconds, partial(ours, batch)),
            "compact_batch": partial(seconds, partial(answer(small, rows), batch)),
            "lightgbm_batch": partial(
                seconds, partial(answer(light.model, rows), coder(rows)(batch))
            ),
        }
        found |= {name: each / len(batch) for name, each in in_turns(timers).items()}

        def reasons(model, X):
            return farmetric.explain(model, X, fast=True).contributions

        found["teaching"] = seconds(partial(reasons, full, one))
        pool = Pool(cat.prepare(some), cat_features=cat.model.get_cat_feature_indices())
        calls = {
            "reasons": partial(reasons, full, some),
            "compact_reasons": partial(reasons, small, some),
            "shap": partial(cat.model.get_feature_importance, pool, "ShapValues", thread_count=1),
        }
        found |= {name: seconds(call) / len(some) for name, call in calls.items()}
    return [{"set": dataset, "method": method} | found]


if __name__ == "__main__":
    command.run("answers", __doc__, TARGETS, ["farm"], measure)
