"""A command that the explorer runs in a process of its own, so that it can be cancelled.

Its arguments come as a line of JSON on standard input, which has no limit on their length. Each
step of a fit goes to standard output as a line of JSON, before the command's own output.
"""

import json
import os
import signal
import sys
import threading

from farmetric.apps.cli import main
from farmetric.estimators.progress import watcher


def _end_with_the_explorer() -> None:
    os.read(0, 1)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    arguments = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_the_explorer, daemon=True).start()
    # In one write, since the folds report from several threads.
    watcher.set(lambda *step: print(json.dumps(step) + "\n", end="", flush=True))
    sys.exit(main(arguments))
