"""Changing a model file, which other commands may be changing too."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from farmetric.atomic import reserved
from farmetric.cli.output import check_name


@contextmanager
def editing(options: Namespace, source: str | None) -> Iterator[str]:
    """Gives the file to write. Read the model inside, or another command's change can be lost."""
    output = options.model if options.output is None else options.output
    check_name(options.output, "model.farm")
    with reserved(output):
        yield output
