"""Tables of errors, ours and the paper's, and the t-tests between methods."""

import csv
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.stats import ttest_rel

from benchmarks.markdown import decimal, table
from benchmarks.results import numbers

LEVEL = 0.05


def verdict(ours: list[float], theirs: list[float]) -> str:
    """Win, tie or loss for ``ours``, by a paired t-test over the splits that both have."""
    shared = min(len(ours), len(theirs))
    gaps = np.round(np.subtract(ours[:shared], theirs[:shared]), 9)
    # Equal gaps have no variance for the test to divide by.
    differ = gaps.any() if np.ptp(gaps) == 0 else ttest_rel(gaps, 0 * gaps).pvalue < LEVEL
    return "tie" if not differ else "win" if gaps.mean() < 0 else "loss"


class Scores:
    """The rows of `protocol.compare`, looked up by set and variant."""

    def __init__(self, rows: list[dict], sets):
        self.sets = list(sets)
        self.rows = {(row["set"], row["variant"]): row for row in rows}

    def present(self, variants) -> list[str]:
        return [name for name in variants if any((each, name) in self.rows for each in self.sets)]

    def errors(self, dataset: str, variant: str) -> list[float]:
        return numbers(self.rows.get((dataset, variant), {}).get("errors", ""))

    def mean(self, variant: str) -> float | None:
        """The mean over all sets, or None if one is missing."""
        errors = [self.errors(dataset, variant) for dataset in self.sets]
        return float(np.mean([np.mean(each) for each in errors])) if all(errors) else None

    def cell(self, dataset: str, variant: str, n_splits: int) -> str:
        errors = self.errors(dataset, variant)
        if not errors:
            return self.rows.get((dataset, variant), {}).get("status", "not run")
        spread = f"±{decimal(np.std(errors, ddof=1))}" if len(errors) > 1 else ""
        count = f" ({len(errors)})" if len(errors) < n_splits else ""
        return decimal(np.mean(errors)) + spread + count

    def table(self, variants, n_splits: int = 1) -> str:
        variants = self.present(variants)
        lines = [[s, *(self.cell(s, name, n_splits) for name in variants)] for s in self.sets]
        return table(["Set", *variants], [*lines, _means(map(self.mean, variants))])

    def record(self, ours: str, theirs: str) -> str:
        pairs = [(self.errors(each, ours), self.errors(each, theirs)) for each in self.sets]
        counts = Counter(verdict(*pair) for pair in pairs if all(pair))
        return f"{counts['win']} / {counts['tie']} / {counts['loss']}"

    def records(self, ours, theirs) -> str:
        """A table of wins, ties and losses, or nothing while either side has no results."""
        ours, theirs = self.present(ours), self.present(theirs)
        lines = [[other, *(self.record(name, other) for name in ours)] for other in theirs]
        return table(["Against", *ours], lines) if ours and theirs else ""

    def failures(self) -> list[str]:
        failed = [row for row in self.rows.values() if row["status"] == "failed"]
        return [f"{row['variant']} failed on {row['set']}: `{row['note']}`" for row in failed]

    def behind(self, variant: str, paper: "Quoted", margin: float) -> list[str]:
        """The sets on which our error is more than ``margin`` above the paper's."""
        found = []
        for dataset in self.sets:
            errors, quoted = self.errors(dataset, variant), paper.rows[dataset][variant]
            if errors and np.mean(errors) > float(quoted) + margin:
                found.append(f"{dataset} ({decimal(np.mean(errors))} against {decimal(quoted)})")
        return found


class Quoted:
    """One of the paper's tables, from ``quoted/``."""

    def __init__(self, name: str):
        with (Path(__file__).parent / "quoted" / f"{name}.csv").open(encoding="utf-8") as file:
            self.rows = {row.pop("set"): row for row in csv.DictReader(file)}

    def mean(self, variant: str) -> float | None:
        cells = [row[variant] for row in self.rows.values()]
        return float(np.mean([float(cell) for cell in cells])) if all(cells) else None

    def table(self, sets) -> str:
        variants = list(self.rows[sets[0]])
        lines = [[s, *(decimal(c) if c else "–" for c in self.rows[s].values())] for s in sets]
        return table(["Set (quoted)", *variants], [*lines, _means(map(self.mean, variants))])


def _means(values) -> list[str]:
    return ["**mean**", *("" if value is None else f"**{decimal(value, 4)}**" for value in values)]


def describe(search) -> str:
    """A search in words, so that the page cannot drift from the code."""

    def listed(choices):
        values = ", ".join("/".join(map(str, choice.values())) for choice in choices)
        return f"`{'/'.join(choices[0])}` in {{{values}}}"

    return ", then ".join(" × ".join(map(listed, stage)) for stage in search)
