"""The trend extrapolates in time, which the neighbours, the effects and the trees cannot do.

It is a straight line through the effect of the time column. Its one term is a correction: the
growth since the end of training, which is 0 within the training period. It also widens the range of
a forecast, by treating the target's level as a random walk around that line.

A row's *horizon* is how far it lies past the training period, in lengths of that period. Read
`part` first. `learner` fits the line and estimates the walk's drift.
"""
