"""Small embeddings and texts whose right answers are known."""

import numpy as np
import pandas as pd

WORDS = {
    "billing": ["invoice", "charged", "refund", "payment", "overpaid"],
    "delivery": ["parcel", "courier", "shipping", "tracking", "postman"],
    "account": ["password", "login", "profile", "locked", "username"],
}
FILLERS = ["please", "help", "my", "the", "since", "yesterday", "again", "today", "very", "soon"]


def clusters(n_rows=400, n_classes=8, width=24, seed=0):
    """Unit rows. The class shows in four directions, and louder noise in the others."""
    fixed, rng = np.random.default_rng(99), np.random.default_rng(seed)
    centres, turn = (
        fixed.normal(size=(n_classes, 4)),
        np.linalg.qr(fixed.normal(size=(width,) * 2))[0],
    )
    y = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, width))
    X[:, :4] = centres[y] + 0.15 * X[:, :4]
    X = X @ turn
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), y


def precision(rows, y):
    """How often a row's five nearest by cosine share its class."""
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return np.mean(y[np.argsort(-rows @ rows.T, axis=1)[:, 1:6]] == y[:, None])


def tickets(n_rows=150, seed=2):
    """``text`` tells the team, and ``chatter`` and ``size`` tell nothing."""
    rng = np.random.default_rng(seed)
    team = np.resize(list(WORDS), n_rows)
    words = [[*rng.choice(WORDS[each], 2), *rng.choice(FILLERS, 4)] for each in team]
    frame = pd.DataFrame({
        "text": [" ".join(rng.permutation(each)) for each in words],
        "chatter": [" ".join(rng.choice(FILLERS, 6)) for _ in team],
        "size": rng.normal(size=n_rows),
    })  # fmt: skip
    return frame, team


def judged_search(n_topics=100, n_queries=300):
    """Return documents, queries, and the relevance of each document to each query.

    A topic has four documents. It shows in a third of the dimensions, and the others are noise.
    """
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(n_topics, 8))

    def embed(members):
        signal = topics[members] + rng.normal(0, 0.3, (len(members), 8))
        return np.hstack([signal, rng.normal(size=(len(members), 16))])

    document_topics = np.arange(n_topics).repeat(4)
    query_topics = rng.integers(n_topics, size=n_queries)
    return embed(document_topics), embed(query_topics), query_topics[:, None] == document_topics
