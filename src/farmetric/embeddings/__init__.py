"""An adapter tunes ready-made embeddings, such as a sentence model's, to a user's own examples.

It learns an affine map, after which the cosine similarity ranks rows as the labels or the relevance
judgements do. The map is the identity plus a learned correction, so few examples change little.

Read `model` first. Its `Adaptation` is the map, and its `Adapter` is the record of `FARMAdapter`,
which also holds any rows that were stored for search. `fit` learns the map from `training_rows`,
and keeps the raw embeddings unless `validation` finds that the search clearly improves. The
objective and the optimiser are in `farmetric.metric.adapter`.
"""
