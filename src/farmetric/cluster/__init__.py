"""Rows on a Dask cluster. Only this and `farmetric.data.lazy` import Dask.

Everything on the workers is made by a deterministic task, so the scheduler can make again whatever
a dead worker held. Scattered data and actors could not be. The solver's state stays on the client.
"""

try:
    import dask.array  # noqa: F401
    import distributed  # noqa: F401
    from dask.dataframe import from_map
except ImportError as error:
    raise ImportError(
        "Working on a cluster needs Dask. Install it with: pip install 'farmetric[dask]'"
    ) from error

from farmetric.cluster.chunks import ClusterPartitions
from farmetric.cluster.connection import connected
from farmetric.cluster.frames import partitioned
from farmetric.cluster.partitions import as_rows, float_type, map_rows, stand_in
from farmetric.cluster.source import load

__all__ = [
    "ClusterPartitions",
    "as_rows",
    "connected",
    "float_type",
    "from_map",
    "load",
    "map_rows",
    "partitioned",
    "stand_in",
]
