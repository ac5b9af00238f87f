"""A foreign, damaged or oversized model file is refused with a clear error."""

import io
import json
import pickle
import re
import zipfile

import numpy as np
import pytest

from farmetric import load, save
from farmetric.storage import archive
from tests.storage import samples


def entries(model, path):
    save(model, path)
    with zipfile.ZipFile(path) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def pack(path, contents, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as zipped:
        for name, content in contents.items():
            zipped.writestr(name, content)


def as_bytes(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def refused(path, message):
    with pytest.raises(ValueError, match=message) as caught:
        load(path)
    assert str(caught.value).isprintable()
    assert path.name in str(caught.value)


def edit(model, path, where, change):
    """Save a model with another value, or a function of the array, at a place in the manifest."""
    contents = entries(model, path)
    node = manifest = json.loads(contents["manifest.json"])
    *parents, last = [int(key) if key.isdigit() else key for key in where.split(" ")]
    for key in parents:
        node = node[key]
    if callable(change):
        name = f"arrays/{node[last]['number']}.npy"
        contents[name] = as_bytes(change(np.load(io.BytesIO(contents[name]))))
    else:
        node[last] = change
    pack(path, contents | {"manifest.json": json.dumps(manifest)})


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps([1])])
def test_other_files(path, content):
    path.write_bytes(content)
    refused(path, "is not a farmetric model file")


@pytest.mark.parametrize(
    "contents", [{"a.xml": ""}, {"manifest.json": "[]"}, {"manifest.json": "{}"}]
)
def test_other_zips(path, contents):
    pack(path, contents)
    refused(path, "is not a farmetric model file")


def test_a_missing_file(path):
    with pytest.raises(FileNotFoundError):
        load(path)


def test_truncated_files(models, path):
    save(models["farm"], path)
    whole = path.read_bytes()
    for length in [*range(4, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        refused(path, "damaged or incomplete")


def test_a_changed_byte_never_changes_a_result(models, path):
    save(models["farm"], path)
    whole = path.read_bytes()
    outcomes = []
    for position in range(0, len(whole), 29):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 16]) + whole[position + 1 :])
        try:
            outcomes.append(samples.results("farm", load(path)))
        except ValueError:
            outcomes.append(None)
    assert outcomes.count(None) > len(outcomes) / 2
    assert all(outcome in (None, samples.results("farm", models["farm"])) for outcome in outcomes)


@pytest.mark.parametrize(
    ("where", "change", "message"),
    [
        ("format", 99, "newer format 99.*Upgrade"),
        ("format", "1", "no format number"),
        ("estimator", "os.system", "unknown estimator"),
        ("output", "xml", "unknown output"),
        ("parameters n_jobs", "many", "n_jobs must be"),
        ("parameters line\nbreak", 1, "damaged"),
        ("fitted", {}, "it lacks"),
        ("RECORD metric type", "builtins.eval", "unknown type"),
        ("RECORD metric", None, "metric has the wrong type"),
        ("NEIGHBOURS kernel fields n_neighbors", 2.5, "wrong type"),
        ("NEIGHBOURS kernel fields n_neighbors", 1000, "vote"),
        ("NEIGHBOURS kernel fields noise", -1, "kernel"),
        ("RECORD eligible", lambda rows: rows + 1, "neighbours"),
        ("NEIGHBOURS effects fields link", "log", "effects"),
        ("NEIGHBOURS effects fields terms fields sizes", np.flip, "effects"),
        ("NEIGHBOURS effects fields terms fields knots", np.negative, "knots"),
        (
            "NEIGHBOURS effects fields terms fields encoding",
            {"type": "same", "number": 999},
            "lacks",
        ),
        ("ENSEMBLE stack fields weights items 0 1", lambda x: x * np.nan, "stack"),
        ("ENSEMBLE stack fields weights items", [], "stack"),
        ("ENSEMBLE parts items 0 0", "trend", "parts"),
        ("TREES link", "identity", "trees"),
        ("TREES numeric_positions", lambda places: places + 99, "trees"),
        ("TREES forest fields n_features", 99, "trees"),
        ("TREES forest fields n_outputs", 0, "trees"),
        ("TREES forest fields features", lambda features: features + 99, "trees"),
        ("TREES forest fields children", lambda children: children + 10**6, "trees"),
        ("TREES forest fields children", np.zeros_like, "trees"),
        ("TREES forest fields roots", lambda roots: roots - 1, "trees"),
        ("TREES forest fields thresholds", lambda x: x * np.nan, "trees"),
        ("TREES forest fields values", lambda x: x + 1e308, "trees"),
        ("RECORD out_of_fold fields rows", lambda rows: rows + 60, "held-out"),
        ("RECORD columns fields schema fields names", [1, 2], "wrong type"),
        ("RECORD columns fields encoding fields n_columns", 30, "columns"),
        ("RECORD points", {"type": "array", "number": 999}, "missing"),
        ("RECORD target fields values", lambda codes: codes - 1, "labels"),
        ("RECORD target fields values", lambda codes: codes / 1, "labels"),
        ("RECORD target fields labels", lambda classes: classes[[0, 0]], "labels"),
        ("RECORD points", lambda points: points[:, 1:], "training rows"),
        ("RECORD points", lambda points: points * np.nan, "training rows"),
        ("RECORD points", lambda points: points.astype(object), "not a plain array"),
        ("ENCODERS 1 fields parts 0 fields form", "cube", "encoded numbers"),
        ("ENCODERS 0 fields one_hot fields slots", lambda s: s - 2, "categories"),
        ("RECORD ids fields columns 0 fields values", lambda codes: codes + 9, "stored values"),
    ],
)
def test_inconsistent_files(models, path, where, change, message):
    where = where.replace("ENCODERS", "RECORD columns fields encoding fields encoders")
    where = where.replace("TREES", "ENSEMBLE parts items 2 1 fields")
    where = where.replace("NEIGHBOURS", "ENSEMBLE parts items 0 1 fields")
    where = where.replace("ENSEMBLE", "RECORD ensemble fields")
    where = where.replace("RECORD", "fitted record fields")
    edit(models["classifier"], path, where, change)
    refused(path, message)


def test_sparse_rows_that_point_outside(models, path):
    edit(
        models["sparse_classifier"],
        path,
        "fitted record fields rows fields arrays 1",
        lambda i: i + 1000,
    )
    refused(path, "stored values")


@pytest.mark.parametrize("name", ["sparse_classifier", "regressor", "farm_cv", "metric"])
@pytest.mark.slow
def test_no_array_can_be_cut_short_unnoticed(models, path, name):
    contents = entries(models[name], path)
    whole = dict(contents)
    # These may have any length.
    pattern = rb'"(?:history|held_out_distances)": {"type": "array", "number": (\d+)'
    free = re.findall(pattern, contents.pop("manifest.json"))
    # A regressor's stored columns, encoders and directions repeat the same few records.
    for entry, content in list(contents.items())[:: 1 + 2 * (name in ("regressor", "metric"))]:
        array = np.load(io.BytesIO(content))
        if len(array) and entry not in (f"arrays/{int(number)}.npy" for number in free):
            pack(path, whole | {entry: as_bytes(array[:-1])})
            refused(path, "damaged")


def test_a_header_cannot_ask_for_memory(models, path):
    header = io.BytesIO()
    description = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    np.lib.format.write_array_header_1_0(header, description)
    pack(path, entries(models["farm"], path) | {"arrays/0.npy": header.getvalue()})
    refused(path, "stated size")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_MANIFEST_BYTES"])
def test_oversized_models_are_neither_loaded_nor_saved(models, path, monkeypatch, limit):
    pack(path, entries(models["farm"], path) | {"manifest.json": " " * 3 * 2**20})
    monkeypatch.setattr(archive, limit, 2**20)
    refused(path, "too large to load.* 3 MiB and the limit is 1 MiB")
    path.unlink()
    monkeypatch.setattr(archive, limit, 100)
    with pytest.raises(ValueError, match="too large to save"):
        save(models["farm"], path)
    assert not list(path.parent.iterdir())


def test_packing_methods(models, path):
    contents = entries(models["farm"], path)
    pack(path, contents, zipfile.ZIP_DEFLATED)
    assert samples.results("farm", load(path)) == samples.results("farm", models["farm"])
    pack(path, contents, zipfile.ZIP_BZIP2)
    refused(path, "another method")


def test_arrays_from_a_machine_of_the_other_byte_order(models, path):
    model = models["classifier"]
    edit(
        model,
        path,
        "fitted record fields points",
        lambda points: points.astype(points.dtype.newbyteorder()),
    )
    assert samples.results("classifier", load(path)) == samples.results("classifier", model)
