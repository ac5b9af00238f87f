"""A group of stored rows, such as a cluster or a selection on the map, is described in words.

Read `conditions` first. It lists simple conditions on each column, such as "age under 30", with a
bitset of the rows that meet each. `rules` combines a few of those into the rule that best matches a
group, by its F1 score. `groups` gives the group's mean target and its typical rows.

The clustering itself needs scikit-learn, and is in `farmetric.estimators.questions.segments`.
"""
