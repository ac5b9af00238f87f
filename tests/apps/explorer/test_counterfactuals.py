"""Test the limits on the counterfactuals that the explorer finds."""

import numpy as np
import pandas as pd

import farmetric


def test_a_subject_column_is_fixed_until_the_user_frees_it(explorer):
    rng = np.random.default_rng(0)
    people = np.arange(200) % 10
    X = pd.DataFrame({"x": rng.normal(size=200), "email": [f"p{i}@example.org" for i in people]})
    X.loc[0, "x"] = 0
    y = X["x"] + 2 * (people % 2)
    explorer.open(farmetric.FARMRegressor(cv=2, random_state=0).fit(X, y))

    def changed(**limits):
        options = explorer.ask("row/changes", row=0, low="1", limits=limits)["options"]
        return {name for option in options for name in option["edits"]}

    fields = explorer.ask("row/form", row=0)["fields"]
    assert {field["name"]: field["limit"] for field in fields} == {"x": "free", "email": "fixed"}
    assert changed() == {"x"}
    assert "email" in changed(email="free")
