"""The explorer's waits."""

from benchmarks import explorer
from benchmarks.markdown import table
from benchmarks.results import Results

COLUMNS = {
    "Rows": "{rows:,.0f}",
    "First screen, s": "{first:.1f}",
    "Arranged map, s": "{arranged:.0f}",
    "An edit's answer, ms: median; slowest": "{answer:.0f}; {slowest:.0f}",
    "Its reasons, ms": "{reasons:.0f}",
    "A frame, ms: median; 95th percentile": "{frame:.0f}; {slow_frame:.0f}",
}


def build(results, images):
    lines = []
    for row in Results("explorer", results).rows():
        name, _ = row.pop("set"), row.pop("method")
        figures = {key: float(cell) for key, cell in row.items()}
        lines.append([name, *(form.format(**figures) for form in COLUMNS.values())])
    return {"setup": explorer, "table": table(["Table", *COLUMNS], lines)} if lines else None
