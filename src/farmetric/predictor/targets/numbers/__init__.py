"""This package holds everything that is specific to regression.

Start with `target`, whose `Numbers` rescales the values to the *outputs* that the parts learn.
`outliers` takes the weight from values that are not real amounts, such as -200 for "missing".

`stack` estimates a number by a weighted mean of the parts' estimates, and gives it a range.
`fitting` fits those weights by constrained least squares. `ranges` calibrates the ranges on the
held-out errors, with the help of `spread`, a part that predicts the size of a row's error. `scores`
measures estimates and ranges against the true values.
"""
