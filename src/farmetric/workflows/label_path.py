"""Tell a target that names a file of labels from one that names a column.

The command line imports this module before it has loaded any library, so it must stay light.
"""

import os


def label_file_path(target: str | None) -> str | None:
    """Return the file that a target such as "labels.csv" or "samples.csv:tumour" names, if any."""
    if target is None:
        return None
    for path in (target, target.rpartition(":")[0]):
        if os.path.splitext(path)[1] and os.path.isfile(path):
            return path
    return None
