#!/bin/sh
# From a messy spreadsheet to predictions and their reasons. It writes to the current folder.
set -eu

python "$(dirname "$0")/messy_tables.py"

# Which columns tell who leaves, and how well? The notes say what was skipped or guessed.
farmetric fit customers.xlsx --target left -o customers.farm --report customers.html

# New rows need no cleaning either: columns are matched by name.
farmetric predict customers.farm new-customers.csv -o predictions.csv

# Why that answer for one customer? Each column's points of risk, and the most alike customers.
farmetric explain customers.farm new-customers.csv --row 0251
