"""Random tables, written in each format and convention, are read back unchanged."""

import numpy as np
import pandas as pd
import pytest

from farmetric.data.files import read_chunks, read_table

WORDS = [
    "north",
    "São Paulo",
    "a, b",
    'say "hi"',
    "x;y",
    "it's",
    "two\nlines",
    "5 %ile",
    "NA",
    "a|b",
]
DATE_FORMS = {
    "%Y-%m-%d": "yyyy-MM-dd",
    "%d/%m/%Y": "dd/MM/yyyy",
    "%m/%d/%Y": "MM/dd/yyyy",
    "%d.%m.%Y": "dd.MM.yyyy",
    "%d %b %Y": "dd MMM yyyy",
    "%a, %d %b %Y": "EEE, dd MMM yyyy",
    "%Y%m%d": "yyyyMMdd",
}


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


def random_table(rng):
    """Make a table with a label, and columns whose names start with their kind.

    The first row is unambiguous, so that it shows the decimal mark and the date order.
    """
    n = int(rng.integers(4, 120))
    makers = {
        "count": lambda: [-1234567, *rng.integers(-(10**6), 10**6, n - 1)],
        "size": lambda: [1234.5, *(rng.normal(size=n - 1) * 10 ** rng.integers(6)).round(3)],
        "flag": lambda: rng.random(n) < 0.5,
        "day": lambda: (
            pd.Timestamp("1999-12-31") + pd.to_timedelta([0, *rng.integers(9000, size=n - 1)], "D")
        ),
        "word": lambda: ["north", *rng.choice(WORDS, n - 1)],
    }
    columns = {}
    for position, kind in enumerate(["size", *rng.choice(list(makers), rng.integers(1, 6))]):
        present = np.append([True, True], rng.random(n - 2) > pick(rng, [0, 0.2]))
        columns[f"{kind} {position}"] = pd.Series(makers[kind](), dtype=object).where(present, None)
    return pd.DataFrame(columns | {"label": rng.choice(["won", "lost"], n)})


def spelled(frame, **forms):
    """Turn each column into text with the function given for its kind, or else with `str`."""

    def spell(column):
        return column.map(forms.get(column.name.split()[0], str), na_action="ignore")

    return frame.apply(spell)


def write_csv(frame, path, rng):
    point, thousands = pick(
        rng, [(".", ""), (".", ","), (",", ""), (",", "."), (",", " "), (".", "'")]
    )
    with_unit = pick(rng, ["{}", "{}", "{} €", "{}kg"])
    day = pick(rng, DATE_FORMS)

    def number(value):
        return f"{value:,}".translate({ord(","): thousands, ord("."): point})

    text = spelled(
        frame,
        count=number,
        size=lambda x: with_unit.format(number(x)),
        day=lambda x: x.strftime(day),
    ).to_csv(
        index=False,
        sep=pick(rng, ",;\t|"),
        quoting=pick(rng, [0, 0, 1]),
        na_rep=pick(rng, ["", "?", "#N/A"]),
        lineterminator=pick(rng, ["\n", "\r\n"]),
    )
    encoding = pick(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    path.write_bytes((pick(rng, ["", "Export\n\n"]) + text).encode(encoding))


def write_arff(frame, path, rng):
    day = pick(rng, DATE_FORMS)
    types = {"count": "integer", "size": "real", "day": f'date "{DATE_FORMS[day]}"'}
    types["label"] = "{won,lost}"
    lines = [f"@attribute '{name}' {types.get(name.split()[0], 'string')}" for name in frame]
    cells = spelled(frame, day=lambda x: repr(x.strftime(day)), word=lambda x: repr(str(x)))
    rows = cells.fillna("?").to_numpy().tolist()
    if rng.random() < 0.5:
        body = [pick(rng, [",", ", "]).join(row) for row in rows]
    else:
        body = ["{" + ", ".join(f"{i} {cell}" for i, cell in enumerate(row)) + "}" for row in rows]
    path.write_text("\n".join(["@relation r", *lines, "@data", *body]), "utf-8")


def write_xlsx(frame, path, rng):
    corner = {"startrow": int(rng.integers(3)), "startcol": int(rng.integers(3))}
    with path.open("wb") as stream:
        frame.to_excel(stream, index=False, engine=pick(rng, ["xlsxwriter", "openpyxl"]), **corner)


def write_parquet(frame, path, rng):
    use_int96 = bool(rng.integers(2))
    frame.to_parquet(
        path, row_group_size=int(rng.integers(3, 99)), use_deprecated_int96_timestamps=use_int96
    )


# Each format has its writer, and the number of random tables to try.
WRITERS = {
    "csv": (write_csv, 40),
    "arff": (write_arff, 10),
    "xlsx": (write_xlsx, 6),
    "parquet": (write_parquet, 6),
}


@pytest.mark.parametrize(
    ("format", "seed"),
    [(name, seed) for name, (_, count) in WRITERS.items() for seed in range(count)],
)
def test_a_random_table_reads_back(tmp_path, cells, small_chunks, format, seed):
    rng = np.random.default_rng(seed)
    frame = random_table(rng)
    write, _ = WRITERS[format]
    write(frame, tmp_path / "table", rng)
    assert cells(read_table(tmp_path / "table")) == cells(frame)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_libsvm_file_reads_back(save, small_chunks, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 8)) * 10.0 ** rng.integers(-9, 9, 8) * (rng.random((60, 8)) < 0.4)
    X[0] = 1
    y = rng.integers(-1, 3, 60)
    first_index = seed % 2
    entries = (" ".join(f"{i}:{x}" for i, x in enumerate(row, first_index) if x) for row in X)
    path = save("".join(f"{label} {row}\n" for label, row in zip(y, entries, strict=True)))
    for frame in read_table(path), pd.concat(read_chunks(path)):
        np.testing.assert_array_equal(frame, np.column_stack([y, X]))
