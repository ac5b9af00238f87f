"""Turn a file into rows that a job can learn from or answer.

files.py has the specifications: `ReadOptions` says how a file is written, `TrainingFile` gives its
columns their roles in a fit, and `NewRowsFile` names rows to ask a model about.

For a fit, training_table.py reads the whole file into a `TrainingTable`, and long_table.py streams
a Parquet table that is too long for that. For answers, new_rows.py streams chunks whose columns are
matched to the model's, while a `Tally` gathers what there is to say about the whole file.
"""
