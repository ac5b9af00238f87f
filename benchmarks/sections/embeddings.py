"""Search over embeddings, and classifying text."""

import numpy as np

from benchmarks import embeddings, text
from benchmarks.markdown import decimal, table
from benchmarks.results import Results, numbers

LABELS = {"raw": "Raw", "adapter": "`FARMAdapter`", "lda": "LDA", "nca": "NCA", "farm": "`FARM`"}


def build(results, images):
    found = {(r["set"], r["method"]): r for r in Results("embeddings", results).rows()}
    texts = {row["set"]: row for row in Results("text", results).rows()}
    if not found or texts.keys() < set(text.SETS):
        return None

    def cells(name, method, field="scores"):
        return numbers(found.get((name, method), {}).get(field, ""))

    def mean(values):
        return decimal(np.mean(values)) if len(values) else ""

    def search(source):
        lines = []
        for case in embeddings.CASES:
            name = f"{source}: {case}"
            worst, seconds = min(cells(name, "adapter")), max(cells(name, "adapter", "seconds"))
            means = [mean(cells(name, method)) for method in LABELS]
            lines.append([case, *means, decimal(worst), f"{seconds:.1f}"])
        return table([source, *LABELS.values(), "Adapter's worst seed", "Its seconds"], lines)

    unknown = texts.pop("banking77: unknown intents")
    lines = [
        [
            name,
            *(mean(numbers(row[key])) for key in ("accuracies", "linear")),
            f"{max(numbers(row['seconds'])):.0f}",
        ]
        for name in text.SETS
        if (row := texts.get(name))
    ]
    figures = {key: numbers(cell) for key, cell in list(unknown.items())[2:] if cell}
    return {
        "setup": embeddings,
        "text": text,
        "searches": [search(source) for source in embeddings.SOURCES],
        "accuracies": table(
            ["Set and input", "`FARMClassifier`", "Logistic regression", "Seconds of our fit"],
            lines,
        ),
        "unknown": {key: np.mean(values) for key, values in figures.items()},
        "closest": min(
            zip(figures["auc"], figures["raw_auc"], strict=True), key=lambda x: x[0] - x[1]
        ),
    }
