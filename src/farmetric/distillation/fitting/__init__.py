"""This package fits a compact model to a full one. Read `fit` first: `distil` calls the rest.

The stored rows are too few to show trees all that a model does. So `mixtures` makes synthetic rows
out of them, and the `teacher` predicts those. The rows and their predictions are the *transfer
set*, on which `student` grows the trees, with the bins that `features` chooses.

`tasks` holds all that differs between classes and numbers. A number also gets trees for its
`ranges`. If the model follows a trend in time, `forecast` extracts it, given the training `period`.
Last, `disclosure` removes or rounds whatever would reveal a training row.

Throughout, rows are held as *numbers*: a float matrix with one column for each of the model's kept
columns, as `Teacher` describes. A column is referred to by its position among those.
"""
