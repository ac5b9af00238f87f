"""Find the files that a command reads and writes, from how its arguments are declared.

An argument of the type `output_path` is an output. Every other argument that names a file is an
input, so a new option is protected from being overwritten without being listed anywhere.
"""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass

from farmetric.apps.cli.options import column_or_path, output_path


@dataclass(frozen=True)
class Paths:
    """The paths on a command line, by the name of their option. ``"-"`` is a standard stream."""

    inputs: dict[str, list[str]]
    outputs: list[str]


def declared_paths(parser: ArgumentParser, options: Namespace) -> Paths:
    """Collect the paths among the parsed options."""
    inputs = {}
    outputs = []
    for action in parser._actions:  # argparse has no public list of its arguments
        value = getattr(options, action.dest, None)
        if value is None:
            continue
        paths = value if isinstance(value, list) else [value]
        if action.type is output_path:
            outputs += paths
        elif action.type is column_or_path:
            inputs[action.dest] = [path for path in paths if os.path.isfile(path)]
        elif action.type is os.path.expanduser or action.metavar == "FILE":
            inputs[action.dest] = paths
    return Paths(inputs, outputs)
