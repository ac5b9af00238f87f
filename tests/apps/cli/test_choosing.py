"""The manual's table says truly which commands take which kind of model."""

import re
from pathlib import Path

import pandas as pd
import pytest

from tests.storage import samples

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/choosing.md").read_text(encoding="utf-8")
SAMPLE_OF = {
    "FARMMetric": "metric",
    "FARM": "farm",
    "FARMSelector": "selector",
    "FARMRegressor": "regressor",
    "FARMAdapter": "adapter",
    "CompactModel": "compact_forecaster",
}
# What follows the model on each command line. The servers would not return, and are tested apart.
ARGUMENTS = {
    "predict": "rows.parquet",
    "evaluate": "labelled.parquet",
    "explain": "rows.parquet",
    "counterfactuals": "rows.parquet --want 0..",
    "suspects": "",
    "segments": "",
    "report": "labelled.parquet -o report.html",
    "transform": "rows.parquet",
    "similar": "rows.parquet",
    "add": "labelled.parquet --existing keep --store-only -o more.farm",
}


@pytest.mark.slow
@pytest.mark.parametrize(("estimator", "name"), SAMPLE_OF.items())
def test_a_model_is_taken_by_the_listed_commands_and_no_others(run, estimator, name):
    [line] = [line for line in PAGE.splitlines() if f"`{estimator}`" in line]
    listed = set(re.findall(r"`(\w+)`", line.split("|")[-2])) & set(ARGUMENTS)
    rows = pd.DataFrame(samples.rows(name)).rename(columns=str)
    answers = samples.LABELS if name in ("metric", "adapter") else samples.NUMBERS[:, 0] + 2
    rows.assign(answer=answers).to_parquet("labelled.parquet")
    rows.to_parquet("rows.parquet")
    Path("judged.csv").write_text("query,document\n1,2\n2,3\n")

    model = ROOT / f"tests/storage/format_4/{name}.farm"
    arguments = ARGUMENTS
    if name == "adapter":
        arguments = ARGUMENTS | {"evaluate": "rows.parquet --pairs judged.csv"}
    results = {command: run(command, model, *words.split()) for command, words in arguments.items()}
    succeeded = {command for command, result in results.items() if result.code == 0}
    assert succeeded == listed, {command: results[command].err for command in succeeded ^ listed}
