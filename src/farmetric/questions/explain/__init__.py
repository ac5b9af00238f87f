"""An explanation says which columns and which neighbours are behind a prediction.

Read `explanation` first, which builds an `Explanation` from two pieces. `context` computes the
predictions and the neighbours at once, and `influence` gives each neighbour its share. `shapley`
computes the columns' contributions, which are slow, when they are first read. It either samples the
model itself, or takes exact values from trees that were distilled from the model.

`reasons` shortens one row's explanation to the few lines that a person is shown.
"""
