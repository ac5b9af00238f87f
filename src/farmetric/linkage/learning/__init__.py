"""This package learns how probable it is that each candidate pair is a match.

`loop` runs the steps, so read it first. `triplets` learns the weights of the `distance`. `context`
sets each pair's distance beside those of its records' other candidates, and `prior` turns that into
a probability with no labels. `classifier` corrects the prior, from the `features` of the `examples`
that the labels give. `new_records` does the same for records that arrive after the fit.
"""
