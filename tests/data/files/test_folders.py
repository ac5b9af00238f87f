"""Folders of Parquet files give the rows that were written, and those that delta-rs reads."""

import json
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from farmetric._core.errors import InputError
from farmetric.data.files import parquet_pieces, read_piece, read_table

ROWS = pa.table({"_day": ["a b/%", "mon", None], "v": [1, 2, 3], "n": [7, 7, 8]})


def sorted_columns(frame):
    """Return the columns as lists, sorted by "v", with None for a missing cell."""
    return frame.sort_values("v").astype(object).where(frame.notna(), None).to_dict("list")


def read_whole_and_in_pieces(folder):
    """Read a folder both ways, check that they agree, and return the frame."""
    pieces = pd.concat(
        frame for piece in parquet_pieces(str(folder)) for frame in read_piece(piece)
    )
    whole = read_table(folder)
    assert sorted_columns(pieces) == sorted_columns(whole)
    return whole


@pytest.mark.parametrize("keys", [[], ["_day"], ["n", "_day"]])
def test_a_delta_table_gives_what_delta_rs_reads(tmp_path, keys):
    write_deltalake(tmp_path, ROWS, partition_by=keys)
    more = pa.table({"_day": ["tue"], "v": [4], "n": [9], "added": [0.5]})
    write_deltalake(tmp_path, more, mode="append", schema_mode="merge")
    table = DeltaTable(tmp_path)
    table.delete("v = 2")
    table.create_checkpoint()
    (tmp_path / "_delta_log" / f"{0:020}.json").unlink()
    # A table that was opened before the checkpoint still reads the deleted log entry.
    table = DeltaTable(tmp_path)
    expected = pa.table(QueryBuilder().register("t", table).execute("SELECT * FROM t")).to_pandas()
    assert list(read_whole_and_in_pieces(tmp_path)) == list(expected)
    assert sorted_columns(read_table(tmp_path)) == sorted_columns(expected)
    assert sorted_columns(expected)["v"] == [1, 3, 4]
    table.delete()
    with pytest.raises(ValueError, match="Delta table has no rows"):
        read_table(tmp_path)


def test_partition_values_come_from_the_log(tmp_path):
    write_deltalake(tmp_path, ROWS, partition_by=["n"])
    assert len(read_table(tmp_path / "n=7")) == 2
    log = tmp_path / "_delta_log" / f"{0:020}.json"
    log.write_text(log.read_text().replace("n=7/", "aB/"))
    (tmp_path / "n=7").rename(tmp_path / "aB")
    assert sorted_columns(read_whole_and_in_pieces(tmp_path))["n"] == [7, 7, 8]


def test_a_delta_table_without_deltalake_names_the_extra(tmp_path, monkeypatch):
    write_deltalake(tmp_path / "delta", ROWS)
    pq.write_to_dataset(ROWS, tmp_path / "plain")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    for read in read_table, parquet_pieces:
        with pytest.raises(InputError, match=r"pip install 'farmetric\[delta\]'") as caught:
            read(str(tmp_path / "delta"))
        assert "\n" not in str(caught.value)
    assert len(read_table(tmp_path / "plain")) == 3


def test_a_delta_table_with_deletion_vectors_or_a_damaged_log_is_refused(tmp_path):
    write_deltalake(tmp_path, ROWS, configuration={"delta.enableDeletionVectors": "true"})
    assert len(read_table(tmp_path)) == 3
    log = tmp_path / "_delta_log" / f"{0:020}.json"
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    [added] = (action["add"] for action in actions if "add" in action)
    added["deletionVector"] = {
        "storageType": "u",
        "pathOrInlineDv": "0" * 20,
        "offset": 1,
        "sizeInBytes": 34,
        "cardinality": 1,
    }
    for text in "\n".join(map(json.dumps, actions)), "{":
        log.write_text(text)
        with pytest.raises(ValueError, match="Delta format"):
            read_table(tmp_path)


def test_hive_folders_keep_codes_and_may_begin_with_an_underscore(tmp_path):
    pq.write_to_dataset(
        ROWS.append_column("zip", [["007", "010", "007"]]), tmp_path, ["_day", "zip"]
    )
    columns = sorted_columns(read_whole_and_in_pieces(tmp_path))
    assert columns["_day"] == ["a b/%", "mon", None]
    assert columns["zip"] == ["007", "010", "007"]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (pa.array([1.5], pa.float32()), [1700000001.25], [1.5, 1700000001.25]),
        ([1], [4.5], [1, 4.5]),
        (pa.array([1], pa.int8()), [2**60 + 1], [1, 2**60 + 1]),
        ([2**24 + 1], pa.array([0.5], pa.float32()), [2**24 + 1, 0.5]),
        (pa.nulls(1), [2.5], [None, 2.5]),
        ([12], ["12b"], ["12", "12b"]),
    ],
)
def test_parts_get_the_wider_type(tmp_path, first, second, expected, step):
    for number, (v, cells) in enumerate(list(enumerate([first, second]))[::step]):
        pq.write_table(pa.table({"v": [v], "k": cells}), tmp_path / f"{number}.parquet")
    assert sorted_columns(read_whole_and_in_pieces(tmp_path))["k"] == expected


def write_part(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"v": values}), path)


def test_linked_partitions_are_read_and_a_bad_link_is_refused(tmp_path):
    write_part(tmp_path / "archive/area=east/0.parquet", [1])
    write_part(tmp_path / "sales/area=west/0.parquet", [2])
    (tmp_path / "sales/area=east").symlink_to(tmp_path / "archive/area=east")
    frame = read_whole_and_in_pieces(tmp_path / "sales")
    assert sorted_columns(frame) == {"v": [1, 2], "area": ["east", "west"]}

    link = tmp_path / "sales/area=north"
    for destination, cause in ("sales", "leads back"), ("gone", "is broken"):
        link.symlink_to(tmp_path / destination)
        with pytest.raises(InputError, match=cause):
            read_table(tmp_path / "sales")
        link.unlink()


def test_a_spark_stream_gives_only_its_committed_files(tmp_path):
    (tmp_path / "_spark_metadata").mkdir()
    for value, batch in enumerate(["9.compact", "10", ".11.tmp"]):
        write_part(tmp_path / f"part-{value}.parquet", [value])
        entry = {"path": f"file:///elsewhere/part-{value}.parquet", "action": "add"}
        (tmp_path / "_spark_metadata" / batch).write_text(f"v1\n{json.dumps(entry)}")
    assert sorted_columns(read_whole_and_in_pieces(tmp_path)) == {"v": [0, 1]}


def test_a_delta_log_may_name_its_files_by_uri(tmp_path):
    source = tmp_path / "the source"
    write_deltalake(source, ROWS)
    [log] = (source / "_delta_log").glob("*.json")
    clone = tmp_path / "clone" / "_delta_log" / log.name
    clone.parent.mkdir(parents=True)
    clone.write_text(log.read_text().replace('"path":"', f'"path":"{source.as_uri()}/'))
    assert read_whole_and_in_pieces(tmp_path / "clone")["v"].tolist() == [1, 2, 3]

    clone.write_text(log.read_text().replace('"path":"', '"path":"s3://bucket/'))
    with pytest.raises(InputError, match="s3: storage"):
        read_table(tmp_path / "clone")
