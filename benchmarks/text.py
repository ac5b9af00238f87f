"""FARMClassifier on text and on embeddings: accuracy, unknown classes, and rows added later.

The sentence model needs the extra farmetric[text], and a download.
"""

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

import farmetric
from benchmarks import command
from benchmarks.embeddings import N_SEEDS, few, find, load

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
N_UNKNOWN, FLAGGED = 20, 0.99
SETS = (
    *("banking77: text", "banking77: sentence model", "banking77: vectors"),
    *("banking77: vectors, 10 a class", "reuters_r8: text", "banking77: unknown intents"),
)


def _texts(source, folder):
    path = find(folder, f"tables/{source}.parquet")
    frame = farmetric.read_table(path)
    train, test = (frame[frame["split"] == side] for side in ("train", "test"))
    return (
        train[["text"]],
        train["label"].to_numpy(str),
        test[["text"]],
        test["label"].to_numpy(str),
    )


def _accuracy(source, case, folder):
    is_text = not case.startswith("vectors")
    X, y, new, truth = _texts(source, folder) if is_text else load(f"{source}_minilm", folder)
    encoder = SENTENCE_MODEL if case == "sentence model" else None
    found = {"accuracies": [], "linear": []}
    for seed in range(N_SEEDS if "a class" in case else 1):
        rows = few(y, 10, np.random.default_rng(seed)) if "a class" in case else slice(None)
        model = farmetric.FARMClassifier(text_encoder=encoder, n_jobs=1, random_state=seed)
        model.fit(X[rows], y[rows])
        found["accuracies"].append(model.score(new, truth))
        linear = LogisticRegression(C=30, max_iter=200)
        if case == "text":
            words = TfidfVectorizer(
                analyzer="char_wb", ngram_range=(3, 4), min_df=2, sublinear_tf=True
            )
            linear = make_pipeline(words, linear).fit(X["text"], y)
            found["linear"].append(linear.score(new["text"], truth))
        elif not is_text:
            found["linear"].append(linear.fit(X[rows], y[rows]).score(new, truth))
    return found


def _unknown(folder):
    """Some intents are left out of the fit, looked for by novelty, and then added."""
    (X, y, new, truth), found = load("banking77_minilm", folder), []
    for seed in range(N_SEEDS):
        absent = np.random.default_rng(seed).choice(np.unique(y), N_UNKNOWN, replace=False)
        known, is_unknown = ~np.isin(y, absent), np.isin(truth, absent)
        model = farmetric.FARMClassifier(n_jobs=1, random_state=seed).fit(X[known], y[known])
        novelty = model.novelty(new)
        raw = NearestNeighbors(n_neighbors=1).fit(X[known]).kneighbors(new)[0][:, 0]
        before = model.score(new[~is_unknown], truth[~is_unknown])
        model.add_rows(X[~known], y[~known])
        right = model.predict(new) == truth
        found.append({
            "auc": roc_auc_score(is_unknown, novelty),
            "raw_auc": roc_auc_score(is_unknown, raw),
            "flagged": np.mean(novelty[is_unknown] > FLAGGED),
            "false_flags": np.mean(novelty[~is_unknown] > FLAGGED),
            "old_before": before,
            "old_after": right[~is_unknown].mean(),
            "added": right[is_unknown].mean(),
        })  # fmt: skip
    return pd.DataFrame(found).to_dict("list")


def measure(dataset, method, folder, results):
    source, case = dataset.split(": ")
    found = _unknown(folder) if case == "unknown intents" else _accuracy(source, case, folder)
    return [{"set": dataset, "method": method} | found]


if __name__ == "__main__":
    command.run("text", __doc__, SETS, ["farm"], measure)
