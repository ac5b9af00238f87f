"""The objective: rows in shards, their triplets, losses, penalties and kernels."""
