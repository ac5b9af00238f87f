"""The command line that the benchmarks share, and the resumable loop behind it."""

import argparse
import os
import platform
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.datasets import MissingDataError
from benchmarks.results import FOLDER, Results

# measure(set, method, data folder, results so far) -> the rows to store
Measure = Callable[[str, str, Path | None, Results], list[dict]]


def run(
    name: str,
    description: str,
    sets: Iterable[str],
    methods: Iterable[str],
    measure: Measure,
    threads: int | None = 1,
    arguments: list[str] | None = None,
    parents: Sequence[argparse.ArgumentParser] = (),
) -> None:
    """Measure each chosen method on each chosen set, unless ``NAME.csv`` has that pair already."""
    sets, methods = list(sets), list(methods)
    parser = argparse.ArgumentParser(
        f"python -m benchmarks.{name}", description=description, parents=parents
    )
    parser.add_argument(
        "--data", type=Path, help="folder of NAME.npz files (default: OpenML) and tables/"
    )
    parser.add_argument("--results", type=Path, default=FOLDER, help="folder for the CSV files")
    for option, choices in (("--sets", sets), ("--methods", methods)):
        listed = f"any of: {', '.join(choices)}"
        parser.add_argument(
            option, nargs="+", choices=choices, default=choices, metavar="NAME", help=listed
        )
    parser.add_argument("--redo", action="store_true", help="first drop the chosen results")
    options = parser.parse_args(arguments)
    if options.data is not None and not options.data.is_dir():
        parser.error(f"--data {options.data} is not a folder")

    results = Results(name, options.results)
    if options.redo:
        results.drop(options.sets, options.methods)
    missing = []
    for dataset in options.sets:
        try:
            for method in options.methods:
                if not results.rows(set=dataset, method=method):
                    with threadpool_limits(threads):
                        results.add(measure(dataset, method, options.data, results))
                    _record_machine(name, options.results)
                    _show(results.rows(set=dataset, method=method))
        except MissingDataError as error:
            missing.append(str(error))
    if missing:
        sys.exit("\n".join(missing))


def _show(rows: list[dict[str, str]]) -> None:
    for row in rows:
        print(*(cell for cell in row.values() if 0 < len(cell) < 100), sep=" | ", flush=True)


def _record_machine(name: str, folder: Path) -> None:
    processor = platform.processor() or platform.machine()
    if (cpuinfo := Path("/proc/cpuinfo")).is_file():
        models = [line for line in cpuinfo.read_text().splitlines() if "model name" in line]
        processor = models[0].partition(":")[2].strip() if models else processor
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    libraries = [f"{each} {version(each)}" for each in ("numpy", "scipy", "scikit-learn", "numba")]
    row = {
        "set": name,
        "method": "all",
        "hardware": f"{processor}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}",
        "software": ", ".join([f"Python {platform.python_version()}", *libraries]),
    }
    machines = Results("machines", folder)
    if machines.rows(set=name) != [row]:
        machines.drop([name], ["all"])
        machines.add([row])
