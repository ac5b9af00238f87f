"""Workflows lead from files to results, for every front end.

A *job* is a frozen dataclass that specifies one piece of work, such as fitting a predictor to a
file or answering a file of new rows. Its fields are named like the options of the command line. Its
method ``run`` returns plain data and prints nothing: notes, warnings and progress go to the
`Listener` that the front end passes. A job can be pickled, so another process can run it.

`reading` turns a file into training rows or new rows. The jobs in `fitting` learn from the former,
and those in `answers`, `evaluation` and `edits` use the latter. `summaries` describes a model and
its scores as plain data, so that the front ends cannot disagree.

Read job.py first, and then fitting/predictor.py. A job imports scikit-learn and Numba only where it
needs them, since loading them takes longer than answering a few rows.
"""
