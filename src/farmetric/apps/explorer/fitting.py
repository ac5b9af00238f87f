"""Turn the page's plan into a job, and watch the process that runs it."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from farmetric._core.errors import InputError, message_of
from farmetric._core.wording import quote
from farmetric.apps.explorer.bodies import FitPlan
from farmetric.apps.explorer.fit_events import Event, FitRequest, Note, Progress
from farmetric.workflows.fitting.predictor import PredictorJob
from farmetric.workflows.reading.files import ReadOptions, TrainingFile


class Fit:
    """A fit runs in another process, where it can be watched and cancelled.

    It writes into ``folder``. If it succeeds, ``on_success`` gets the model's file, the report's
    file and the notes.

    Attributes
    ----------
    start_cost, report_cost : float
        For the progress bar, about how long it takes to start and to write the report. The model's
        fit and the test fit each count as 1.
    """

    start_cost = 0.1
    report_cost = 0.4

    def __init__(
        self,
        table: Path,
        plan: FitPlan,
        columns: list[str],
        folder: Path,
        on_success: Callable[[Path, Path, list[str]], None],
    ) -> None:
        if plan.target not in columns:
            raise InputError("Choose the column to predict.")
        if (folder / plan.target).is_file():
            # The job would read its labels from that file.
            raise InputError(f"The name {quote(plan.target)} is a file's too. Rename the column.")
        job = job_for(table, plan, columns)
        self._request = FitRequest(job, folder / f"{table.stem}.farm", folder / "report.html")
        self._on_success = on_success
        self._status = "running"
        self._error = ""
        self._stage = "reading the table"
        self._fits_done = 0.0
        self._notes: list[str] = []
        self._failure = "The fit ended early. Memory may have run out."
        self._lock = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-X", "utf8", "-m", "farmetric.apps.explorer.fit_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=folder,
        )
        threading.Thread(target=self._watch, daemon=True).start()

    def state(self) -> dict[str, Any]:
        """Return what the page shows of the fit."""
        if self._fits_done < 0.999:
            activity = self._stage
        elif self._fits_done < 1.999:
            activity = "testing it on held-out rows"
        else:
            activity = "writing the report"
        total_cost = self.start_cost + 2 + self.report_cost
        share = (self.start_cost + self._fits_done) / total_cost
        return {
            "status": self._status,
            "doing": activity.capitalize(),
            "share": min(share, 1),
            "error": self._error,
        }

    def cancel(self) -> None:
        """End the process, unless it has ended."""
        with self._lock:
            if self._status == "running":
                self._status = "cancelled"
                self._process.kill()

    def _watch(self) -> None:
        """Send the request, and follow the events until the process ends."""
        with suppress(OSError), self._process as process:
            assert process.stdin is not None
            assert process.stdout is not None
            pickle.dump(self._request, process.stdin)
            process.stdin.flush()
            # A process that is killed may stop in the middle of an event.
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    self._receive(pickle.load(process.stdout))
            process.wait()
        with self._lock:
            if self._status == "running":
                self._finish()

    def _receive(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._stage = event.stage
            self._fits_done += event.share
        elif isinstance(event, Note):
            self._notes.append(event.message)
        else:
            self._failure = event.message

    def _finish(self) -> None:
        """Hand over the model of a process that has ended, or record why there is none."""
        try:
            if self._process.returncode:
                raise InputError(self._failure)
            self._on_success(self._request.model, self._request.report, self._notes)
            self._status = "done"
        except (ValueError, OSError, MemoryError) as error:
            self._error = message_of(error)
            self._status = "failed"


def job_for(table: Path, plan: FitPlan, columns: list[str], max_carried: int = 300) -> PredictorJob:
    """Return the job that fits the table as the page has planned.

    The columns are carried, so that even those which the model drops can colour the map and split
    the scores. More than ``max_carried`` are measurements that nobody would pick from a list.
    """
    inputs = [name for name in columns if name != plan.target]
    kinds = {name: plan.kinds[name] for name in inputs if name in plan.kinds}
    id_column = next((name for name, kind in kinds.items() if kind == "id"), None)
    other_kinds = [
        (name, kind) for name, kind in kinds.items() if kind != "drop" and name != id_column
    ]
    carried = [name for name in inputs if kinds.get(name) not in ("drop", "id", "vector")]
    file = TrainingFile(
        table=str(table),
        reading=ReadOptions(**plan.reading.model_dump()),
        target=plan.target,
        task=plan.task,
        id=id_column,
        group=plan.group,
        time=plan.time,
        drop=[name for name, kind in kinds.items() if kind == "drop"],
        kind=other_kinds,
        carry=carried if len(carried) <= max_carried else [],
    )
    return PredictorJob(file=file, positive=plan.positive, requires_score=True)
