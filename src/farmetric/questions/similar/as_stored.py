"""New rows' kept cells, written as the stored ones are, so that the two can stand side by side."""

import numpy as np
import pandas as pd

from farmetric.data.tables import Table, store_rows
from farmetric.data.tables.cells import read_numbers
from farmetric.data.tables.matrix import sample_rows
from farmetric.predictor.model import Model
from farmetric.table_metric.model import TableMetric


def as_stored(record: Model | TableMetric, table: Table) -> pd.DataFrame:
    """A file's reader makes True of "Yes" and floats of whole numbers, as a frame may not have."""
    encoding, positions = record.columns.encoding, record.columns.encoding.locate(table)
    frame = store_rows(encoding.read(table, positions), positions).frame(np.arange(table.n_rows))
    frame = frame.set_axis(encoding.names, axis=1).infer_objects()
    stored = record.rows.table(sample_rows(len(record.points), 1000))
    dtypes = stored.values.dtypes if stored.is_frame else [stored.values.dtype] * frame.shape[1]
    for place, (name, dtype) in enumerate(zip(encoding.names, dtypes, strict=True)):
        own = frame[name]
        if encoding.reader.columns[place].kind == "boolean" and own.dtype != dtype:
            cells = stored.column(place).dropna().drop_duplicates()
            spellings = dict(zip(read_numbers(cells, "boolean")[0], cells, strict=True))
            pairs = zip(read_numbers(own, "boolean")[0], own, strict=True)
            frame[name] = [spellings.get(number, cell) for number, cell in pairs]
        elif (
            dtype.kind in "iu"
            and own.dtype.kind == "f"
            and ((own % 1 == 0) & (own.abs() < 2**53)).all()
        ):
            frame[name] = own.astype(np.int64)
    return frame
