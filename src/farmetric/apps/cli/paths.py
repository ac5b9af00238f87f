"""Find the files that a command reads and writes, from how its arguments are declared.

An argument of the type `output_path` is an output. Every other argument that names a file is an
input, so a new option is protected from being overwritten without being listed anywhere.
"""

import os
from argparse import ArgumentParser
from dataclasses import dataclass
from typing import Any

from farmetric.apps.cli.options import column_or_path, output_path
from farmetric.workflows.label_path import label_file_path


@dataclass(frozen=True)
class Paths:
    """These are the paths on a command line. ``"-"`` is a standard stream.

    Attributes
    ----------
    inputs : dict
        The paths that are read, by the name of their option.
    outputs : list of str
    edits_model : bool
        Whether the one output is an edited model, which may replace the input "model".
    writes_folder : bool
        Whether a cluster writes the output, as a folder.
    """

    inputs: dict[str, list[str]]
    outputs: list[str]
    edits_model: bool
    writes_folder: bool


def declared_paths(parser: ArgumentParser, values: dict[str, Any]) -> Paths:
    """Collect the paths among the values of the parsed options."""
    inputs = {}
    outputs = []
    for action in parser._actions:  # argparse has no public list of its arguments
        value = values.get(action.dest)
        if value is None:
            continue
        paths = value if isinstance(value, list) else [value]
        if action.type is output_path:
            outputs += paths
        elif action.type is column_or_path:
            files = [label_file_path(path) or path for path in paths]
            inputs[action.dest] = [path for path in files if os.path.isfile(path)]
        elif action.type is os.path.expanduser or action.metavar == "FILE":
            inputs[action.dest] = paths
    writes_folder = "cluster_writes_folder" in values and values["scheduler"] is not None
    return Paths(inputs, outputs, "edits_model" in values, writes_folder)
