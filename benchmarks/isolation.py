"""Fit a peer in another process, under a time cap, making the peers' environment if need be."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.peers import PACKAGES
from benchmarks.worker import PROTOCOL

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv-peers"
REQUIREMENTS = ROOT / "benchmarks" / "peers.txt"

_workers: dict[tuple[str, int], subprocess.Popen] = {}


@dataclass(frozen=True)
class Limits:
    """What one fit may use: ``cap`` seconds of the ``"cpu"`` or ``"wall"`` clock; 0 is no cap."""

    cap: float = 0
    clock: str = "cpu"
    threads: int = 1


class NoResultError(Exception):
    """A fit gave nothing; ``status`` is ``"capped"`` or ``"failed"``."""

    def __init__(self, status: str, reason: str):
        super().__init__(reason)
        self.status = status


def peer_python() -> str:
    """The interpreter of the peers' environment, which is made on first use."""
    python, stamp = ENVIRONMENT / "bin" / "python", ENVIRONMENT / "installed.txt"
    if not stamp.is_file() or stamp.read_text() != REQUIREMENTS.read_text():
        if sys.version_info[:2] != (3, 11):
            raise SystemExit("the peers' SciPy 1.10 needs Python 3.11; run the benchmark with it")
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", REQUIREMENTS], check=True)
        stamp.write_text(REQUIREMENTS.read_text())
    return str(python)


def fit_peer(peer: str, X, y, seed: int, limits: Limits, **settings) -> dict:
    """Return what ``peers.<peer>`` returns, with the ``seconds`` that it took."""
    key = (peer_python() if peer in PACKAGES else sys.executable, limits.threads)
    if key not in _workers:
        _workers[key] = _start(*key)
    worker = _workers[key]
    try:
        request = (peer, (X, y, seed), settings, limits.clock, limits.cap)
        pickle.dump(request, worker.stdin, PROTOCOL)
        worker.stdin.flush()
        result = pickle.load(worker.stdout)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        _workers.pop(key).communicate()
        if -worker.returncode in (signal.SIGPROF, signal.SIGALRM):
            raise NoResultError("capped", f"over {limits.cap:.3g} s") from None
        raise NoResultError("failed", f"exit status {worker.returncode}") from None
    if "failure" in result:
        raise NoResultError("failed", result["failure"].splitlines()[0][:120])
    return result


def _start(python: str, threads: int) -> subprocess.Popen:
    pools = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    return subprocess.Popen(
        [python, "-m", "benchmarks.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=ROOT,
        env=os.environ | pools,
    )


@atexit.register
def _stop_workers() -> None:
    for worker in _workers.values():
        worker.kill()
        worker.communicate()
