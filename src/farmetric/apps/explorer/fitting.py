"""A fit that can be watched and cancelled: `farmetric fit`, in a process of its own."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.apps.explorer.bodies import Plan

# A wider table holds measurements of one kind, which nobody would pick from a list.
_MOST_CARRIED = 300
# The model's fit and the test fit each count as 1. Starting and the report take about this much.
_START, _REPORT = 0.1, 0.4


class Fit:
    """``adopt`` gets the model file, the report and the notes."""

    def __init__(
        self,
        table: Path,
        plan: Plan,
        columns: list[str],
        folder: Path,
        adopt: Callable[[Path, Path, list[str]], None],
    ) -> None:
        if plan.target not in columns:
            raise InputError("Choose the column to predict.")
        if (folder / plan.target).is_file():
            # The command would read its labels from that file.
            raise InputError(f"The name {quote(plan.target)} is a file's too. Rename the column.")
        self._model, self._report = folder / f"{table.stem}.farm", folder / "report.html"
        self._status, self._doing, self._done, self._error = "running", "reading the table", 0.0, ""
        self._lock, self._log = threading.Lock(), folder / "log"
        files = [f"--output={self._model}", f"--report={self._report}", "--json"]
        arguments = ["fit", str(table), *files, *_flags(plan, columns)]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-X", "utf8", "-m", "farmetric.apps.cli.watched"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=folder,
            )
        threading.Thread(target=self._watch, args=[arguments, adopt], daemon=True).start()

    def state(self) -> dict[str, Any]:
        doing = self._doing if self._done < 0.999 else "testing it on held-out rows"
        return {
            "status": self._status,
            "doing": (doing if self._done < 1.999 else "writing the report").capitalize(),
            "share": min((_START + self._done) / (_START + 2 + _REPORT), 1),
            "error": self._error,
        }

    def cancel(self) -> None:
        with self._lock:
            if self._status == "running":
                self._status = "cancelled"
                self._process.kill()

    def _watch(self, arguments: list[str], adopt: Callable[[Path, Path, list[str]], None]) -> None:
        with suppress(OSError), self._process as process:
            assert process.stdin is not None
            assert process.stdout is not None
            process.stdin.write(json.dumps(arguments).encode() + b"\n")
            process.stdin.flush()
            for line in process.stdout:
                if line.startswith(b"["):
                    self._doing, share = json.loads(line)
                    self._done += share
            process.wait()
        lines = [x.partition(": ") for x in self._log.read_text("utf-8", "replace").splitlines()]
        errors = [text for kind, _, text in lines if kind == "Error"]
        with self._lock:
            if self._status != "running":
                return
            try:
                if self._process.returncode:
                    raise InputError(
                        *errors[-1:] or ["The fit ended early. Memory may have run out."]
                    )
                adopt(
                    self._model,
                    self._report,
                    [x for kind, _, x in lines if kind in ("Note", "Warning")],
                )
                self._status = "done"
            except (ValueError, OSError, MemoryError) as error:
                self._status, self._error = "failed", str(error)


def _flags(plan: Plan, columns: list[str]) -> list[str]:
    options = plan.reading.model_dump(exclude_none=True)
    flags = [("--no-header", "--header")[options.pop("header")]] if "header" in options else []
    options |= plan.model_dump(exclude_none=True, exclude={"reading", "kinds"})
    flags += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    others = [name for name in columns if name != plan.target]
    kinds = {name: plan.kinds[name] for name in others if name in plan.kinds}
    named = next((name for name, kind in kinds.items() if kind == "id"), None)
    for name, kind in kinds.items():
        flags.append(
            f"--id={name}"
            if name == named
            else f"--drop={name}"
            if kind == "drop"
            else f"--kind={name}={kind}"
        )
    # So that the map can be coloured, and the scores split, by columns that the model drops.
    carried = [name for name in others if kinds.get(name) not in ("drop", "id", "vector")]
    return flags + [f"--carry={name}" for name in carried * (len(carried) <= _MOST_CARRIED)]
