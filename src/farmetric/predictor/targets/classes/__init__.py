"""This package holds everything that is specific to classification.

Start with `target`, whose `Classes` holds the rows' labels as codes. `labels` matches the labels
that a user writes with the model's own.

The model counts the classes in their order of appearance in the training rows, so that renaming a
class changes no result. Only the finished probabilities are put in the order of the sorted labels.

`stack` turns the parts' log probabilities into the model's, by a weighted softmax. `fitting` fits
those weights by a penalised logistic regression, and `caveats` warns when the rows cannot show that
the result is calibrated. `scores` measures predictions against the true classes.
"""
