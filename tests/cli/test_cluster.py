import sys
from pathlib import Path

import numpy as np
from distributed import LocalCluster

import farmetric


def test_a_folder_is_fitted_on_a_cluster(run, csv, train, new):
    train.loc[0, "species"] = None
    Path("parts").mkdir()
    train[:45].to_parquet("parts/0.parquet", index=False)
    train[45:].to_parquet("parts/1.parquet", index=False)
    with LocalCluster(
        host="127.0.0.1",
        protocol="tcp",
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        more = "--id", "tag", "--scheduler", cluster.scheduler_address, "-o", "m.farm"
        result = run("fit", "parts", "--target", "Species", *more)
    assert "Learned a metric for 'species' from 89 rows of parts" in result.out, result.err
    assert "1 row with no label" in result.err
    assert "only numbers" in " ".join(result.line("soil"))
    numbers = ["height", "noise"]
    local = farmetric.FARM(random_state=0).fit(train[numbers][1:], train["species"][1:])
    table = run("transform", "m.farm", csv(new)).table.set_index("tag")
    np.testing.assert_allclose(table, local.transform(new[numbers]), atol=1e-3)
    assert "without --scheduler" in run("predict", "m.farm", "table.csv").refusal()


def test_without_dask_the_install_command_is_given(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "farmetric.distributed", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    line = run("fit", "parts", "--target", "y", "--scheduler", "").refusal()
    assert "pip install 'farmetric[dask]'" in line
