"""Opening a model file for a command."""

from dataclasses import replace

import numpy as np

from farmetric.model.fitted import Model
from farmetric.storage.saved import Saved, read


def open_model(path: str) -> Saved:
    try:
        return replace(read(path), output="default")
    except FileNotFoundError:
        raise ValueError(
            f"{path}: There is no such model file. Check the name, or make one with "
            "`farmetric fit TABLE --target COLUMN -o MODEL`."
        ) from None
    except IsADirectoryError:
        raise ValueError(f"{path} is a folder. Give a model file.") from None


def open_predictor(path: str) -> tuple[Saved, Model]:
    """A classifier's or a regressor's file, and what it has learned."""
    saved = open_model(path)
    if not isinstance(model := saved.record, Model):
        raise ValueError(
            f"{path} holds a {saved.name}, which does not predict. Run `farmetric fit` without "
            "--scheduler or --adapter."
        )
    if model.ids is None:
        # Python counts rows from 0, and the command line from 1.
        model = model.numbered(np.arange(1, len(model.points) + 1))
    return replace(saved, fitted={"record": model}), model
