"""Record linkage decides which records describe the same entity, in two tables or within one.

It is the paper's method on text. Each column has a few *views*, such as the cosine distance of its
trigrams or its edit distance, and so has the whole record. The distance between two records
is a sum over the views with sparse weights, which are learned from triplets: a record, its match,
and a near record that is no match.

Without labels, the matches are those that a fixed prior believes in. That prior looks at how much
nearer a pair is than the other candidates of its records. Labels then correct the prior, by as much
as their number allows.

A fit, in `fit`, takes these steps:

1. `comparison.columns` pairs the two tables' columns, and reads their cells.
2. `candidates` finds a few candidate pairs for each record. All pairs are never formed.
3. `comparison.views` measures every view of every candidate pair.
4. `learning` learns the weights, and each candidate pair's probability.
5. `decisions` turns the probabilities into matches, or clusters the records into entities.
6. `validation` repeats steps 4 and 5 without some of the `labels`, to score them.

The result is a `Linker`, in `model`, from which `results` and `explanation` make tables.
Inside a fit the right table's records follow the left's, and are numbered on from them.
"""
