"""A row with a value far outside the training range is marked, with the column at fault."""

import numpy as np
import pandas as pd
import pytest

import farmetric


def calls(n_rows, seed, tail):
    rng = np.random.default_rng(seed)
    minutes = 10 * rng.lognormal(0, tail, n_rows)
    table = pd.DataFrame({"minutes": minutes, "fee": rng.normal(size=n_rows)})
    return table, np.log(minutes) / tail + table["fee"] + rng.normal(0, 0.3, n_rows)


@pytest.fixture(scope="module", params=[0.3, 2.5], ids=["light tail", "heavy tail"])
def case(request):
    """Give a fitted model, and new rows of which those at positions 7 and 11 are far out."""
    X, y = calls(300, 0, request.param)
    model = farmetric.FARMRegressor(random_state=0).fit(X, y)
    new = calls(200, 1, request.param)[0]
    new.loc[7, "minutes"] = 30 * X["minutes"].max()
    new.loc[11, "fee"] = 30 * X["fee"].min()
    return model, new


def test_the_command_marks_the_rows_and_names_the_columns(run, csv, case):
    model, new = case
    farmetric.save(model, "m.farm")
    result = run("predict", "m.farm", csv(new), "--novelty")
    causes = result.table["unfamiliar_column"]
    assert causes[causes != ""].to_dict() == {7: "minutes", 11: "fee"}
    assert result.table["unfamiliar"][[7, 11]].all()
    assert result.table["unfamiliar"].mean() < 0.05
    assert "2, such as '8' ('minutes'), '12' ('fee')" in result.err


def test_python_gives_them_a_novelty_of_one(case):
    model, new = case
    with pytest.warns(farmetric.TableWarning, match=r"position: '7' \('minutes'\), '11' \('fee'\)"):
        assert model.novelty(new)[[7, 11]].tolist() == [1, 1]
