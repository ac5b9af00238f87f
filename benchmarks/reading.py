"""The time that `read_table` takes on clean CSV files, beside `pandas.read_csv`."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from farmetric import read_table


def tables(n_rows: int) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    fractions = {f"x{i}": rng.normal(size=n_rows).round(4) for i in range(10)}
    counts = {f"n{i}": rng.integers(1000, size=n_rows) for i in range(10)}
    words = {f"w{i}": rng.choice(["north", "south", "east", "west"], n_rows) for i in range(10)}
    mixed = {
        "id": np.char.add("C", np.arange(n_rows).astype(str)),
        **{name: fractions[name] for name in ("x0", "x1", "x2")},
        "sparse": np.where(rng.random(n_rows) < 0.1, np.nan, fractions["x3"]),
        "count": counts["n0"],
        "region": words["w0"],
        "town": rng.choice(["Rome", "Austin, Texas", "Zürich"], n_rows),
        "day": (np.datetime64("2020-01-01") + counts["n1"]).astype(str),
        "label": rng.choice(["yes", "no"], n_rows),
    }
    named = {"fractions": fractions, "whole numbers": counts, "words": words, "mixed": mixed}
    return {name: pd.DataFrame(columns) for name, columns in named.items()}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.reading", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the least time counts")
    options = parser.parse_args()
    print(
        "| Ten columns of | `pandas.read_csv` | `read_table` | Ratio |\n| --- | --- | --- | --- |"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table in tables(options.rows).items():
            table.to_csv(path, index=False)
            # Processor time, which other work on the machine disturbs less. Both use one thread.
            seconds = np.zeros((options.repeats, 2))
            for repeat, reader in np.ndindex(seconds.shape):
                start = time.process_time()
                (pd.read_csv, read_table)[reader](path)
                seconds[repeat, reader] = time.process_time() - start
            theirs, ours = seconds.min(axis=0)
            print(f"| {name} | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.1f} |", flush=True)


if __name__ == "__main__":
    main()
