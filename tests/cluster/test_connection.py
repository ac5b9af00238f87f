import socket
import subprocess
import sys

import pandas as pd
import pytest
from distributed import LocalCluster, get_client

from farmetric.cluster import connected


def refusal(address, folder, **options):
    with (
        pytest.raises(ValueError, match=r"\A.*\Z") as caught,
        connected(address, folder, **options),
    ):
        pass
    return str(caught.value)


@pytest.fixture
def folder(tmp_path):
    for part in range(2):
        pd.DataFrame({"a": [part, part + 2]}).to_parquet(tmp_path / f"{part}.parquet")
    return tmp_path


def test_the_client_is_active_for_the_block_alone(cluster, folder):
    with connected(cluster.scheduler_address, folder):
        assert get_client().scheduler.address == cluster.scheduler_address
    with pytest.raises(ValueError, match="No global client"):
        get_client()
    assert "cannot see" in refusal(cluster.scheduler_address, folder / "absent")


@pytest.mark.system
def test_a_scheduler_that_is_absent_or_alone_is_refused_in_one_line(folder):
    assert "address is empty" in refusal("", folder)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        message = refusal(address, folder, timeout_seconds=1)
        assert f"No Dask scheduler answers at {address}" in message
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", n_workers=0, scheduler_kwargs=quiet) as empty:
        assert "has no workers" in refusal(empty.scheduler_address, folder, timeout_seconds=2)


@pytest.mark.system
def test_without_dask_a_fit_works_and_a_cluster_gives_the_install_command():
    script = """
import sys
sys.modules["dask"] = sys.modules["distributed"] = None
import numpy as np
from farmetric import FARM
X = np.random.default_rng(0).normal(size=(60, 3))
print(len(FARM().fit_transform(X, X[:, 0] > 0)))
import farmetric.cluster
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "60\n"
    assert run.stderr.endswith("pip install 'farmetric[dask]'\n")
