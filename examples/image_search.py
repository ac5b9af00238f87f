"""Adapt image features so that a search finds what you mean, from labels or from triplets.

The features are the pixels of scikit-learn's 8 x 8 digits, which need no download. Embeddings of
images or sentences take their place unchanged: any array with a row for each item.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors

from farmetric import FARMAdapter, load, save

features, digits = load_digits(return_X_y=True)
items, queries, labels, wanted = train_test_split(features, digits, train_size=700, random_state=0)


def precision(embed):
    """The share of each query's 30 nearest items that show the same digit."""
    index = NearestNeighbors(n_neighbors=30).fit(embed(items))
    found = index.kneighbors(embed(queries), return_distance=False)
    return np.mean(labels[found] == wanted[:, None])


# 16 dimensions make a smaller index.
settings = {"n_components": 16, "random_state": 0}
from_labels = FARMAdapter(**settings).fit(items, labels)

# A triplet (i, j, k) says that item i is more like j than like k, as when someone who searched
# with i chose j and passed over k. Here such choices are simulated from the labels.
i, j, k = np.random.default_rng(0).integers(len(items), size=(3, 100_000))
chosen = (i != j) & (labels[i] == labels[j]) & (labels[i] != labels[k])
from_triplets = FARMAdapter(**settings).fit_triplets(items, np.column_stack([i, j, k])[chosen])

# `transform` gives rows of unit length, so any vector index can serve it.
save(from_labels, "search.farm")
precisions = {
    "raw features": precision(np.asarray),
    "from labels": precision(load("search.farm").transform),
    "from triplets": precision(from_triplets.transform),
}
for name, value in precisions.items():
    print(f"{name}: {value:.1%} of the results are the right digit")
