"""The process in which peers are fitted: pickled requests on stdin, answers on stdout."""

import importlib
import os
import pickle
import resource
import signal
import sys
import time
import warnings

# NumPy 1.26 can read NumPy 2's arrays under this protocol, but not under 5.
PROTOCOL = 4
MEMORY_LIMIT = 8 * 2**30
# Either timer's signal ends the process, which is the one way to stop a peer's compiled code.
CLOCKS = {
    "cpu": (time.process_time, signal.ITIMER_PROF),
    "wall": (time.perf_counter, signal.ITIMER_REAL),
}


def answer(peer, arguments, settings, clock, cap):
    """Fit one peer, with its imports outside the timing."""
    from benchmarks import peers

    importlib.import_module(peers.PACKAGES.get(peer, "sklearn"))
    now, timer = CLOCKS[clock]
    signal.setitimer(timer, cap)
    start = now()
    try:
        return getattr(peers, peer)(*arguments, **settings) | {"seconds": now() - start}
    except Exception as error:
        return {"failure": f"{type(error).__name__}: {error}"}
    finally:
        signal.setitimer(timer, 0)


def main():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a peer prints must not land among the answers
    warnings.simplefilter("ignore")
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
    while sys.stdin.buffer.peek(1):
        pickle.dump(answer(*pickle.load(sys.stdin.buffer)), answers, PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    main()
