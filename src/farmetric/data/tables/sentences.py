"""Turn text into vectors with a pretrained sentence model, through Sentence Transformers."""

import math
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from farmetric._core.array_checks import is_finite
from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric._core.wording import format_count, one_line, quote
from farmetric.data.tables.cells import read_labels

# A model file stores the vector of this sentence, so the sentence must never change.
_PROBE = "Is this the model that the training rows were read with?"


class SentenceModel(NamedTuple):
    """A sentence model is given by its name or folder, and the prefix it expects on each text."""

    name: str
    prefix: str = ""


@dataclass(frozen=True, eq=False)
class SentenceEmbedder:
    """Embed texts with a pretrained model, whose weights are not stored in the model file.

    Attributes
    ----------
    name : str
        The model's name on Hugging Face, or its folder.
    probe : ndarray
        The model's vector for a fixed sentence in training, which shows if the weights change.
    prefix : str
        What is put before each text.
    """

    # On any hardware, the same weights give probes with a greater cosine than this.
    min_probe_cosine: ClassVar[float] = 0.99

    name: str
    probe: Array
    prefix: str = ""

    @classmethod
    def fit(cls, model: SentenceModel) -> "SentenceEmbedder":
        """Load the model, and record its vector for the probe."""
        [probe] = _load_model(model.name).embed([_PROBE])
        return cls(model.name, probe, model.prefix)

    @property
    def width(self) -> int:
        """Return the number of dimensions of a text's vector."""
        return len(self.probe)

    def is_valid(self, width: int) -> bool:
        """Tell whether the probe is finite, and has `width` dimensions."""
        return is_finite(self.probe, width)

    def read(self, texts: Sequence[str]) -> Array:
        """Return a vector of unit length for each text, unless the model has changed."""
        if not texts:
            return np.empty((0, self.width), np.float32)
        model = _load_model(self.name)
        [probe] = model.embed([_PROBE])
        is_unchanged = (
            probe.shape == self.probe.shape and probe @ self.probe > self.min_probe_cosine
        )
        if not is_unchanged:
            raise InputError(
                f"The sentence model {quote(self.name)} gives different vectors than it did in "
                "training. Restore that version of it, or fit again."
            )
        return model.embed([self.prefix + text for text in texts])

    def warn_of_truncation(self, column: pd.Series) -> None:
        """Warn if any cells have more tokens than the model reads."""
        codes, texts = read_labels(column)
        model = _load_model(self.name)
        is_too_long = model.are_too_long([self.prefix + text for text in texts])
        # The last entry is for the code -1 of a missing value.
        n_too_long = np.append(is_too_long, False)[codes].sum()
        if n_too_long:
            warn(
                f"Column {quote(column.name)} has {format_count(n_too_long, 'text')} of over "
                f"{model.max_tokens:,} tokens, which the sentence model truncates. Shorten them, "
                "or choose a model with a longer context."
            )


class _CachedModel:
    """Wrap a loaded model with a lock, and with a first-in, first-out cache of its vectors.

    A fit and its held-out score embed each text about ten times, and the model takes most of the
    time. At the default `cache_size`, the cached vectors take about 100 MB.
    """

    def __init__(self, model: Any, cache_size: int = 100_000) -> None:
        self._model = model
        self._lock = threading.Lock()
        self._cache: OrderedDict[str, Array] = OrderedDict()
        self._cache_size = cache_size
        self.max_tokens = model.max_seq_length or math.inf

    def are_too_long(self, texts: Sequence[str]) -> Array:
        """Return a mask of the texts that have more than `max_tokens` tokens."""
        # Only long texts are tokenised: a token has at least one byte, but for the two markers
        # of the start and the end.
        may_be_long = np.array([len(text.encode()) + 2 > self.max_tokens for text in texts], bool)
        is_too_long = np.zeros(len(texts), bool)
        if may_be_long.any():
            with self._lock:
                batch = self._model.tokenizer(list(compress(texts, may_be_long)), verbose=False)
            is_too_long[may_be_long] = [len(ids) > self.max_tokens for ids in batch["input_ids"]]
        return is_too_long

    def embed(self, texts: Sequence[str]) -> Array:
        """Return a float32 vector of unit length for each text, rounded to half precision."""
        with self._lock:
            uncached = [text for text in dict.fromkeys(texts) if text not in self._cache]
            if uncached:
                vectors = self._model.encode(
                    uncached, batch_size=64, normalize_embeddings=True, show_progress_bar=False
                )
                for text, vector in zip(uncached, vectors, strict=True):
                    self._cache[text] = vector.astype(np.float16)
            rows = np.array([self._cache[text] for text in texts], np.float32)
            while len(self._cache) > self._cache_size:
                self._cache.popitem(last=False)
        return rows


@lru_cache(maxsize=1)
def _load_model(name: str) -> _CachedModel:
    """Load a sentence model without progress bars. The latest one stays in memory."""
    try:
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging
    except ImportError as error:
        raise ImportError(
            f"The sentence model {quote(name)} needs sentence-transformers. Install it with: "
            "pip install 'farmetric[text]'"
        ) from error
    had_progress_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        return _CachedModel(SentenceTransformer(name, trust_remote_code=False))
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The sentence model {quote(name)} cannot be loaded ({one_line(error)[:200]}). Give a "
            "folder, or a name on Hugging Face such as sentence-transformers/all-MiniLM-L6-v2."
        ) from error
    finally:
        if had_progress_bars:
            logging.enable_progress_bar()
