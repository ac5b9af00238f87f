"""Turn the page's plan into a job, and watch the process that runs it."""

import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from farmetric._core.errors import InputError
from farmetric._core.wording import quote
from farmetric.apps.explorer.bodies import FitPlan
from farmetric.apps.explorer.fit_events import Event, FitRequest, Note, Progress
from farmetric.workflows.fitting.predictor import PredictorJob
from farmetric.workflows.label_path import label_file_path
from farmetric.workflows.reading.files import ReadOptions, TrainingFile


class Fit:
    """A fit runs in another process, where it can be watched and cancelled.

    It writes into ``folder``.

    Attributes
    ----------
    key : str
        Its key in the session.
    plan : FitPlan
        The choices from which its job was made.
    subject : str
        What it learns, such as "price in sales.csv".
    status : {"running", "done", "failed", "cancelled"}
    model_path : Path
    notes : list of str
    start_cost : float
        For the progress bar, about how long it takes to start. The model's fit and the test fit
        each count as 1.
    """

    start_cost = 0.2

    def __init__(self, job: PredictorJob, plan: FitPlan, key: str, folder: Path) -> None:
        target = str(job.file.target)
        if label_file_path(str(folder / target)) is not None:
            # The job would read its labels from that file.
            raise InputError(f"{quote(target)} is also the name of a file. Rename the column.")
        self.key = key
        self.plan = plan
        self.subject = f"{target} in {Path(job.file.table).name}"
        self.status = "running"
        self.model_path = folder / "model.farm"
        self.notes: list[str] = []
        self._request = FitRequest(job, self.model_path)
        self._stage = "reading the table"
        self._fits_done = 0.0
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
        activity = self._stage if self._fits_done < 0.999 else "scoring on the hold-out set"
        share = (self.start_cost + self._fits_done) / (self.start_cost + 2)
        return {
            "key": self.key,
            "plan": self.plan.model_dump(exclude={"discard", "version"}, exclude_none=True),
            "subject": self.subject,
            "status": self.status,
            "doing": activity,
            "share": min(share, 1),
            "error": self._failure if self.status == "failed" else "",
        }

    def cancel(self) -> None:
        """End the process, unless it has ended."""
        with self._lock:
            if self.status == "running":
                self.status = "cancelled"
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
            if self.status == "running":
                self.status = "failed" if self._process.returncode else "done"

    def _receive(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._stage = event.stage
            self._fits_done += event.share
        elif isinstance(event, Note):
            self.notes.append(event.message)
        else:
            self._failure = event.message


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
