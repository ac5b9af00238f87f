"""Run the command line as ``python -m farmetric``."""

import sys

from farmetric.apps.cli import main

if __name__ == "__main__":
    sys.exit(main())
