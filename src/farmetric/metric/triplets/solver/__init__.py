"""This package minimises Equation 4 by alternating between w and M (Sections 3.4 and 4).

A `State` is a point (w, L), with M = LLᵀ, on the inputs that survive so far. `Settings` holds the
penalties and the budgets. At each ``weight_alpha``, `path.solve_path` runs four stages:

1. `screening` solves for w at M = I, which drops most of the useless columns cheaply.
2. `alternation` runs rounds of a step in w and a step in M, and mines new triplets between the
   first rounds. The steps themselves, Equations 5 to 7, are in `steps`.
3. `pruning` drops the noise columns that the objective has a use for, and refits. The paper has no
   such stage.
4. `growth` goes on with more of a long table's shards, while held-out rows gain.

Read `steps.py` first, and then `alternation.py`.
"""
