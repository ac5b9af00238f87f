"""Embeddings, filters, novelty and added rows from the shell."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import farmetric
from tests.embeddings import clusters, judged_search, precision

(X, Y), (NEW, TRUTH) = clusters(), clusters(seed=1)


def test_an_adapter_for_npy_files(run):
    for name, array in {"x": np.asfortranarray(X), "y": Y, "new": NEW, "truth": TRUTH}.items():
        np.save(f"{name}.npy", array)
    told = run(
        "fit",
        "x.npy",
        "--adapter",
        "--target",
        "y.npy",
        "--n-components",
        6,
        "-o",
        "m.farm",
        "--json",
    ).json
    assert told["held_out"]["adapted"] > told["held_out"]["raw"]
    assert run("transform", "m.farm", "new.npy", "-o", "out.npy").code == 0
    assert_allclose(np.load("out.npy"), farmetric.load("m.farm").transform(NEW), atol=1e-6)
    found = run("similar", "m.farm", "new.npy").table
    assert np.mean(found["label"] == TRUTH[found["query"] - 1]) > precision(NEW, TRUTH) + 0.15
    assert "now holds 800" in run("add", "m.farm", "new.npy", "--target", "truth.npy").err
    assert run("similar", "m.farm", "new.npy", "--row", 2).table.loc[
        0, ["id", "label"]
    ].tolist() == [402, 1]
    assert "without --adapter" in run("predict", "m.farm", "new.npy").refusal()


def test_an_adapter_for_a_parquet_column_learns_from_pairs_of_ids(run, csv):
    ids = np.array([f"d{i}" for i in range(400)])
    pd.DataFrame({"doc_id": ids, "title": np.char.add("t", ids), "v": list(X)}).to_parquet(
        "docs.parquet"
    )
    pd.DataFrame({"v": list(NEW)}).to_parquet("new.parquet")
    pairs = csv(pd.DataFrame({"query": ids, "clicked": np.roll(ids, 8)}))
    arguments = "fit", "docs.parquet", "--adapter", "--carry", "title", "-o", "m.farm", "--pairs"
    assert run(*arguments, pairs).code == 0
    found = run("similar", "m.farm", "new.parquet", "--where", "title contains 1").table
    assert found["title"].str.contains("1").all()
    assert np.mean(Y[found["id"].str[1:].astype(int)] == TRUTH[found["query"] - 1]) > 0.7
    wrong = csv(pd.DataFrame({"query": ["d1"], "clicked": ["d400"]}))
    assert "lacks: 'd400'. Name them by 'doc_id'" in run(*arguments, wrong).refusal()


@pytest.mark.parametrize("layout", ["csv", "trec"])
def test_an_adapter_learns_from_a_file_of_queries_and_is_evaluated(run, layout):
    documents, queries, relevance = judged_search()
    ids = 1 + np.random.default_rng(0).permutation(len(documents))
    pd.DataFrame({"docno": ids, "v": list(documents)}).to_parquet("docs.parquet")
    for name, rows in ("train", np.arange(150)), ("test", np.arange(150, 300)):
        pd.DataFrame({"topic": rows, "e": list(queries[rows])}).to_parquet(f"{name}.parquet")
        judged, relevant = np.nonzero(relevance[rows])
        lines = pd.DataFrame({"query": rows[judged], "zero": 0, "doc": ids[relevant], "grade": 2})
        if layout == "trec":
            lines.to_csv(f"{name}.txt", sep=" ", header=False, index=False)
        else:
            lines.drop(columns="zero").to_csv(f"{name}.txt", index=False)

    fit = ["fit", "docs.parquet", "--adapter", "--queries", "train.parquet", "-o", "m.farm"]
    fitted = run(*fit, "--pairs", "train.txt", "--json").json
    assert (fitted["n_rows"], fitted["measure"]) == (400, "nDCG@10")
    scored = run("evaluate", "m.farm", "test.parquet", "--pairs", "test.txt", "--json").json
    assert scored["n_queries"] == 150
    assert scored["scores"]["adapted"]["ndcg"] > scored["scores"]["raw"]["ndcg"] + 0.15
    assert run("similar", "m.farm", "test.parquet").table["query"][0] == 150
    assert "optimistic" in run("evaluate", "m.farm", "train.parquet", "--pairs", "train.txt").err
    assert "names queries that the table lacks" in run(*fit, "--pairs", "test.txt").refusal()
    assert "needs --pairs" in run(*fit).refusal(2)
    assert "Give --pairs" in run("evaluate", "m.farm", "test.parquet").refusal(2)


def test_transform_writes_one_column_of_vectors(run, model, csv, new):
    points = run("transform", model, csv(new)).table.drop(columns="tag")
    texts = run("transform", model, csv(new), "--vector").table
    assert list(texts) == ["tag", "vector"]
    assert_allclose(texts["vector"].map(json.loads).tolist(), points, rtol=1e-6)
    run("transform", model, csv(new), "--vector", "-o", "out.parquet")
    assert_allclose(np.stack(pd.read_parquet("out.parquet")["vector"]), points, rtol=1e-6)


def test_a_parquet_column_of_vectors_is_classified_and_written(run):
    pd.DataFrame({"v": list(X), "species": Y % 2}).to_parquet("t.parquet")
    assert run("select", "t.parquet", "--target", "species", "-o", "kept.csv").code == 0
    assert run("fit", "kept.csv", "--target", "species", "-o", "m.farm").code == 0
    assert run("evaluate", "m.farm", "t.parquet", "--json").json["scores"]["FARM"]["accuracy"] > 0.8
    assert run("report", "m.farm", "t.parquet", "-o", "r.html").code == 0
    assert run("explain", "m.farm", "t.parquet", "--row", 1).line("v = ")[2:4] == [
        "(24",
        "numbers)",
    ]


def test_similar_shows_the_query_and_takes_cells(run, model, csv, new):
    shown = run("similar", model, csv(new), "--row", "T1-000", terminal=True)
    assert shown.line("T1-000")[:3] == ["T1-000", "query", str(new["height"][0])]
    result = run(
        "similar",
        model,
        "--query",
        "Height=1200",
        "--where",
        "species != oak",
        "--where",
        "soil = grès",
    )
    assert set(result.table["label"]) == {"palm"}
    assert "compared on 'height' alone" in result.err
    assert "compared on 'soil' alone" in run("similar", model, csv(new[["soil"]])).err


def test_predict_flags_a_row_unlike_any_and_compares_the_whole_file(
    run, model, csv, new, block_cells
):
    block_cells(32)
    result = run(
        "predict", model, csv(new.assign(height=[5e6, *new["height"][1:-1], 6e6])), "--novelty"
    )
    assert result.table["unfamiliar"].tolist() == [True, *[False] * 10, True]
    assert "2, such as 'T1-000' ('height'), 'T1-011' ('height')" in result.err
    assert result.err.count("Column 'height'") == 1
    assert "2 of 12 rows" in result.err


def test_add_replaces_the_file_only_when_all_is_well(run, model, csv, new):
    before = Path(shutil.copy(model, "m.farm")).read_bytes()
    assert "--target" in run("add", "m.farm", csv(new.drop(columns="species"))).refusal()
    assert Path("m.farm").read_bytes() == before
    result = run("add", "m.farm", csv(new.assign(species=["yew", None, *new["species"][2:]])))
    assert all(part in result.err for part in ("Added 11 rows", "'yew'", "1 row with no label"))
    told = run("inspect", "m.farm", "--json").json
    assert (told["n_rows"], told["classes"], told["target"]) == (
        101,
        ["fir", "oak", "palm", "yew"],
        "species",
    )


@pytest.mark.parametrize("command", ["predict", "similar"])
def test_a_few_rows_get_the_answers_of_a_large_batch(run, model, csv, new, command):
    few = run(command, model, csv(new)).table
    many = run(command, model, csv(new.iloc[list(range(len(new))) * 50])).table
    assert_frame_equal(few, many[: len(few)], rtol=1e-8, atol=1e-12)


def test_a_few_rows_load_no_slow_library(model, csv, new):
    program = (
        "import sys; from farmetric.apps.cli import main\n"
        "codes = [main([*c.split(), *sys.argv[1:], '-o', o]) for c, o in "
        "[('predict', 'p.csv'), ('similar', 's.csv'), ('add --store-only', 'm.farm')]]\n"
        "print(codes, {'sklearn', 'numba', 'matplotlib', 'scipy.special'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, model, csv(new)], text=True)
    assert printed.strip() == "[0, 0, 0] set()"
