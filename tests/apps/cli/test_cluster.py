import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from distributed import LocalCluster

import farmetric
from tests.long_rows import SAMPLE, inputs, orders, rows_in_trees


@pytest.fixture(scope="module")
def address():
    with LocalCluster(
        host="127.0.0.1",
        protocol="tcp",
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster.scheduler_address


def in_parts(frame, folder, count=3):
    Path(folder).mkdir(exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), count)):
        frame.iloc[rows].to_parquet(f"{folder}/{number}.parquet", index=False)
    return folder


def test_a_folder_is_fitted_on_a_cluster(run, csv, train, new, address):
    train.loc[0, "species"] = None
    more = "--id", "tag", "--scheduler", address, "-o", "m.farm"
    result = run("metric", in_parts(train, "parts"), "--target", "Species", *more)
    assert "Learned a metric for 'species' from 89 rows of parts" in result.out, result.err
    assert "1 row with no label" in result.err
    assert "only numbers" in " ".join(result.line("soil"))
    numbers = ["height", "noise"]
    local = farmetric.FARM(random_state=0).fit(train[numbers][1:], train["species"][1:])
    table = run("transform", "m.farm", csv(new)).table.set_index("tag")
    np.testing.assert_allclose(table, local.transform(new[numbers]), atol=1e-3)
    assert "without --scheduler" in run("predict", "m.farm", "table.csv").refusal()


@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.slow
def test_a_long_folder_is_learned_from_whole_and_stored_in_part(run, effort, address, on_cluster):
    effort(training_rows=SAMPLE, held_out_rows=SAMPLE // 5, boosting_rounds=30, assessment_rows=200)
    table = (
        orders(4000)
        .reset_index()
        .sort_values("late")
        .assign(share=2, region=lambda x: x.index % 40)
    )
    table.loc[table.index < 10, ["late", "cost"]] = None
    table.to_parquet(
        "parts", partition_cols=["region"][on_cluster:], index=False, row_group_size=500
    )
    target, other = ("cost", "late") if on_cluster else ("late", "cost")
    more = ["--scheduler", address] * on_cluster
    roles = (
        "--id",
        "order",
        "--weight",
        "share",
        "--group",
        "region",
        "--carry",
        other,
        "--drop",
        other,
    )
    found = run(
        "fit",
        "parts",
        "--target",
        target,
        "--max-rows",
        150,
        *roles,
        *more,
        "-o",
        "m.farm",
        "--json",
    ).json
    assert (found["n_rows"], found["carried"], found["kept"]) == (3990, [other], ["size", "shop"])
    assert 148 <= found["n_stored_rows"] <= 150
    assert "Left out 10 rows with no label" in " ".join(found["notes"])
    model, new = farmetric.load("m.farm"), orders(500, 1)
    assert rows_in_trees(model) == 3990
    assert model.score(inputs(new), new[target]) > 0.85
    assert f"of {found['n_stored_rows']} training rows" in run("inspect", "m.farm").out.replace(
        "\n", " "
    )


def test_a_folder_that_is_too_long_to_store_is_refused(run, train, monkeypatch):
    monkeypatch.setattr("os.sysconf", lambda name: 100)
    assert "--max-rows" in run("fit", in_parts(train, "parts"), "--target", "species").refusal()


@pytest.mark.parametrize("command", ["predict --novelty", "explain --fast --reasons 2"])
def test_workers_answer_a_folder_as_one_machine_does(run, model, new, address, command):
    name, *flags = command.split()
    rows = new.drop(columns="tag").assign(soil=["clay"] * 11 + ["peat"])
    here = run(name, model, in_parts(rows, "new"), *flags, "-o", "here.parquet")
    there = run(name, model, "new", *flags, "--scheduler", address, "-o", "there")
    assert (there.code, len(list(Path("there").iterdir()))) == (0, 3), there.err
    pd.testing.assert_frame_equal(
        pd.read_parquet("there"), pd.read_parquet("here.parquet"), atol=1e-5
    )
    assert "peat" in there.err
    assert sorted(there.err.splitlines()[:-1]) == sorted(here.err.splitlines()[:-1])


def test_a_run_that_fails_leaves_what_was_there(run, model, new, address):
    command = "predict", model, in_parts(new, "new"), "--scheduler", address, "-o"
    assert run(*command, "scores").code == 0
    assert run(*command, "scores").code == 0
    before = sorted(Path().rglob("*"))
    new.drop(columns="height").to_parquet("new/2.parquet")
    for output in "scores", "other":
        assert "2.parquet: The table lacks columns" in run(*command, output).refusal()
        assert sorted(Path().rglob("*")) == before
    assert len(pd.read_parquet("scores")) == len(new)
    assert "not the result of an earlier run" in run(*command, "..").refusal()
    assert "lies in, the input" in run(*command, "new/scores").refusal(2)
    assert "need --fast" in run("explain", *command[1:], "why").refusal(2)


def test_predicting_on_a_cluster_without_a_table_says_that_it_is_missing(run, model, address):
    line = run("predict", model, "--scheduler", address, "-o", "out").refusal(2)
    assert line == "Error: Missing TABLE. With --scheduler it is a Parquet file or folder."
    assert not list(Path().iterdir())


def test_without_dask_the_install_command_is_given(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "farmetric.cluster", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    line = run("metric", "parts", "--target", "y", "--scheduler", "").refusal()
    assert "pip install 'farmetric[dask]'" in line


def test_a_cluster_learns_from_a_delta_tables_live_rows(run, train, address):
    write_deltalake("table", pa.table(train))
    write_deltalake("table", pa.table(train[:60]), mode="overwrite")
    assert (
        run("metric", "table", "--target", "species", "--scheduler", address, "--json").json[
            "n_rows"
        ]
        == 60
    )


@pytest.mark.skipif(sys.platform == "win32", reason="modes are POSIX")
def test_a_folder_of_answers_is_no_more_open_than_its_source(run, model, new, address):
    command = "predict", model, in_parts(new, "new"), "--scheduler", address, "-o", "scores"
    Path("new/2.parquet").chmod(0o600)
    assert run(*command).code == 0
    assert Path("scores").stat().st_mode & 0o777 == 0o700
    Path("scores").chmod(0o750)
    assert run(*command).code == 0
    assert Path("scores").stat().st_mode & 0o777 == 0o750
