"""The time of a command on two rows."""

from benchmarks import startup
from benchmarks.markdown import table
from benchmarks.results import Results


def build(results, images):
    if not (rows := Results("startup", results).rows()):
        return None
    names = "import", *startup.COMMANDS, "add", "fit"
    lines = [[row["set"], *(f"{float(row[name]):.2f}" for name in names)] for row in rows]
    header = ["Model", "`import pandas, pyarrow`", *(f"`{name}`" for name in names[1:])]
    return {"setup": startup, "seconds": table(header, lines)}
