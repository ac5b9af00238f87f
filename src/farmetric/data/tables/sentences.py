"""Text as vectors from a pretrained sentence model, through Sentence Transformers."""

import math
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from farmetric._core.array_checks import is_finite
from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric._core.wording import counted, one_line, quote
from farmetric.data.tables.cells import read_labels

# A fit and its held-out score read each text about ten times, and the model takes most of the
# time. So many vectors are remembered, which is about 100 MB.
_REMEMBERED = 100_000
_PROBE = "Is this the model that the training rows were read with?"
# The cosine between the probe's vectors from the same weights, on any hardware.
_SAME = 0.99


class SentenceModel(NamedTuple):
    """Its name or folder, and what it wants to have before each text."""

    name: str
    prefix: str = ""


@dataclass(frozen=True, eq=False)
class Sentences:
    """A `SentenceModel`, and its vector for a fixed sentence, which shows if it changes."""

    name: str
    probe: Array
    prefix: str = ""

    @classmethod
    def fit(cls, model: SentenceModel) -> "Sentences":
        return cls(model.name, _loaded(model.name).read([_PROBE])[0], model.prefix)

    def tell_of_long(self, column: pd.Series) -> None:
        codes, texts = read_labels(column)
        model = _loaded(self.name)
        is_long = model.are_too_long([self.prefix + text for text in texts])
        if count := np.append(is_long, False)[codes].sum():
            warn(
                f"Column {quote(column.name)} has {counted(count, 'text')} of over {model.limit:,} "
                "tokens, where the sentence model stops reading. Shorten them, or choose a model "
                "that reads more."
            )

    @property
    def width(self) -> int:
        return len(self.probe)

    def is_sound(self, width: int) -> bool:
        return is_finite(self.probe, width)

    def read(self, texts: Sequence[str]) -> Array:
        """Rows of unit length."""
        if not texts:
            return np.empty((0, self.width), np.float32)
        model = _loaded(self.name)
        [probe] = model.read([_PROBE])
        if probe.shape != self.probe.shape or not probe @ self.probe > _SAME:
            raise InputError(
                f"The sentence model {quote(self.name)} gives other vectors than it did in "
                "training. Restore that version of it, or fit again."
            )
        return model.read([self.prefix + text for text in texts])


class _Remembering:
    """A loaded model, with the vectors of the texts that it read last."""

    def __init__(self, model: Any) -> None:
        self._model, self._lock = model, threading.Lock()
        self._vectors: OrderedDict[str, Array] = OrderedDict()
        self.limit = model.max_seq_length or math.inf

    def are_too_long(self, texts: Sequence[str]) -> Array:
        # A token has at least one byte, but for those that mark the start and the end.
        mask = np.array([len(text.encode()) + 2 > self.limit for text in texts], bool)
        if mask.any():
            with self._lock:
                found = self._model.tokenizer(list(compress(texts, mask)), verbose=False)
            mask[mask] = [len(tokens) > self.limit for tokens in found["input_ids"]]
        return mask

    def read(self, texts: Sequence[str]) -> Array:
        with self._lock:
            if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
                vectors = self._model.encode(
                    new, batch_size=64, normalize_embeddings=True, show_progress_bar=False
                )
                self._vectors.update(zip(new, (x.astype(np.float16) for x in vectors), strict=True))
            rows = np.array([self._vectors[text] for text in texts], np.float32)
            while len(self._vectors) > _REMEMBERED:
                self._vectors.popitem(last=False)
        return rows


@lru_cache(maxsize=1)
def _loaded(name: str) -> _Remembering:
    try:
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging
    except ImportError as error:
        raise ImportError(
            f"The sentence model {quote(name)} needs the extra farmetric[text]. In farmetric's "
            "folder, run: pip install '.[text]'"
        ) from error
    has_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        return _Remembering(SentenceTransformer(name, trust_remote_code=False))
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The sentence model {quote(name)} cannot be loaded ({one_line(error)[:200]}). Give a "
            "folder, or a name on Hugging Face such as sentence-transformers/all-MiniLM-L6-v2."
        ) from error
    finally:
        if has_bars:
            logging.enable_progress_bar()
