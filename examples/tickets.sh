#!/bin/sh
# A help desk's job: route new tickets, flag those that fit nowhere, and find similar past ones.
# It writes to the current folder.
set -eu

python "$(dirname "$0")/ticket_tables.py"

# The text is read offline. With the extra farmetric[text], a sentence model reads it better:
# add --text-encoder sentence-transformers/all-MiniLM-L6-v2.
farmetric fit tickets.csv --target team --id ticket --carry opened -o tickets.farm

farmetric predict tickets.farm new-tickets.csv --carry text --novelty -o routed.csv
farmetric similar tickets.farm new-tickets.csv --where "opened >= 2025-07-01" -o past.csv
