"""Put the rows' ids beside their answers."""

import pandas as pd

from farmetric._core.wording import unique_column_name


def with_ids(rows: pd.DataFrame, carried: list[str], answers: pd.DataFrame) -> pd.DataFrame:
    """Put the rows' ids and carried columns first, under their names unless those are taken."""
    answers = answers.reset_index(drop=True)
    leading = [rows.index, *(rows[name] for name in carried if name != rows.index.name)]
    for position, column in enumerate(leading):
        name = unique_column_name(str(column.name), answers.columns)
        answers.insert(position, name, column.array)
    return answers
