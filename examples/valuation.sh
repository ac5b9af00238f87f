#!/bin/sh
# A valuer's job: a prediction with its interval, comparable sales, and the reasons.
# It writes to the current folder.
set -eu

python "$(dirname "$0")/house_tables.py"

# The target is a number, which the command detects.
farmetric fit sales.xlsx --target Price -o houses.farm

farmetric predict houses.farm to-value.xlsx --carry District,Area -o estimates.csv
farmetric similar houses.farm to-value.xlsx --row S-401 --adjust -o comparables.xlsx
farmetric explain houses.farm to-value.xlsx --row S-401
