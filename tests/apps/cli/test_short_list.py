"""`fit` says how few columns would do, and ``--max-features auto`` keeps only those."""

import numpy as np
import pandas as pd


def test_the_advice_leads_to_a_shorter_model(run, csv):
    rng = np.random.default_rng(0)
    cause = rng.normal(size=(400, 1))
    table = pd.DataFrame(cause + rng.normal(size=(400, 4)) * [0, 1, 1, 1], columns=list("abcd"))
    path = csv(table.assign(y=cause[:, 0] + 0.5 * rng.normal(size=400)))

    full = run("fit", path, "--target", "y", "-o", "m.farm")
    count = run("inspect", "m.farm", "--json").json["n_sufficient_features"]
    assert "Kept 4 of 4 columns" in full.out
    assert f"About {count} of them are enough" in full.out

    short = run("fit", path, "--target", "y", "--max-features", "auto", "-o", "m.farm")
    assert "Kept 1 of 4 columns" in short.out
    assert "are enough" not in short.out
    assert run("inspect", "m.farm", "--json").json["max_features"] == "auto"
