"""The parts of a fit's time, each with its rate."""

from benchmarks.markdown import table
from benchmarks.results import Results

PARTS = {"products": "GFLOP/s", "pairs": "GB/s", "mining": "GFLOP/s"}


def build(results, images):
    rows = Results("profile", results).rows()
    if not rows:
        return None
    flops, gather = (max(float(r[f"machine_{key}"]) for r in rows) for key in ("flops", "bytes"))
    best = [f"{flops / 1e9:.0f} GFLOP/s", f"{gather / 1e9:.0f} GB/s", f"{flops / 1e9:.0f} GFLOP/s"]
    header = ["Set", "Fit", "Products", "Pair kernels", "Mining", "The rest"]
    return {"profile": table(header, [*map(_line, rows), ["The machine", "", *best, ""]])}


def _line(row):
    total, spent = float(row["seconds"]), {part: float(row[part]) for part in PARTS}
    cells = [
        f"{spent[part] / total:.0%}, {float(row[f'{part}_work']) / spent[part] / 1e9:.0f} {unit}"
        for part, unit in PARTS.items()
    ]
    return [row["set"], f"{total:.3g} s", *cells, f"{1 - sum(spent.values()) / total:.0%}"]
