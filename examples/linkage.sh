#!/bin/sh
# A buyer's job: find a catalogue's products in a supplier's list, label some pairs, and do better.
# It writes to the current folder.
set -eu

python "$(dirname "$0")/product_tables.py"

farmetric link catalogue.csv supplier.csv --id sku=offer -o unlabelled.csv --review review.csv

python "$(dirname "$0")/fill_review.py"

farmetric link catalogue.csv supplier.csv --id sku=offer -o matches.csv --pairs reviewed.csv
