"""This package decides which columns a model keeps. That is done once, before the parts are fitted.

Start with `screening`. A column passes if any of four tests finds it useful: it has an effect on
the target, it predicts the size of a number's error, it outweighs shuffled columns in a learned
metric, or it interacts with another column. `association` computes the p-values of effects.

`resampling` repeats the screening on subsamples, which is what `FARMSelector` does. `short_list`
narrows the columns that passed to the fewest that predict as well. `correlated` finds the kept
column that explains a dropped one, so that "dropped" is not read as "irrelevant".
"""
