"""This package keeps rows on a Dask cluster. Only it and `farmetric.data.lazy` import Dask.

The fitting code never learns where its rows live. It works through interfaces that have one
implementation for a single machine and one here:

- The triplet solver sees a `Source` of rows, which it splits into `Shards`. The modules `source`
  and `shards` implement them.
- A fit to a long table sees `Partitions` of chunks. The module `partitions` implements them,
  `alignment` builds them from Dask collections, and `boosting` trains trees on them.

Besides these, `dask_collections` applies a fitted model lazily, `connection` connects the command
line to a scheduler, and `scheduling` places tasks and waits for them. Read `partitions` first: it
is the shortest example of the pattern.

Everything on the workers is made by a deterministic task, so the scheduler can recompute whatever a
dead worker held. It could not do so for scattered data or actors. The solver's state stays on the
client.
"""

try:
    import dask.array  # noqa: F401
    import distributed  # noqa: F401
    from dask.dataframe import from_map
except ImportError as error:
    raise ImportError(
        "Working on a cluster needs Dask. Install it with: pip install 'farmetric[dask]'"
    ) from error

from farmetric.cluster.alignment import partition_dask_table
from farmetric.cluster.connection import connected
from farmetric.cluster.dask_collections import as_rows, float_type, map_rows, placeholder_row
from farmetric.cluster.partitions import ClusterPartitions
from farmetric.cluster.source import load_onto_workers

__all__ = [
    "ClusterPartitions",
    "as_rows",
    "connected",
    "float_type",
    "from_map",
    "load_onto_workers",
    "map_rows",
    "partition_dask_table",
    "placeholder_row",
]
