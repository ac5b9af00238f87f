from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import farmetric
from farmetric.apps.cli.scores import show_scores
from farmetric.workflows.reading import memory
from farmetric.workflows.summaries.scores import ScoreSummary


def test_it_tells_the_columns_the_scores_and_what_the_file_holds(fitted):
    _, result = fitted
    kept, others = result.out.split("Not kept")
    assert "'species' (3 classes) from 90 rows of train.csv" in kept
    assert "Rows by class: 'fir' 30, 'oak' 30, 'palm' 30." in kept
    assert "Kept 2 of 3 columns" in kept
    shares = [float(result.line(name)[1].rstrip("%")) for name in ("height", "soil")]
    assert sum(shares) == pytest.approx(100, abs=0.11)
    assert "noise" in others
    assert "left out:" in " ".join(result.line("tag"))
    farm, _, majority, _ = (float(cell.rstrip("%")) for cell in result.line("accuracy")[1:])
    assert farm > 90 > 40 > majority
    assert "plain k-NN: accuracy" in result.out
    assert "species = fir in 100% where it is" in result.out
    assert "all 90 training rows" in result.err


def test_the_score_is_that_of_assess_and_the_seed_decides_it(fit, csv, train):
    train["height"] += np.random.default_rng(0).normal(0, 900, len(train))
    first, again, other = (fit(csv(train), "--json", *s).json for s in ([], [], ["--seed", 1]))
    assert first == again
    assert first["held_out"] != other["held_out"]
    model = farmetric.load("m.farm")
    X = farmetric.read_table("table.csv")
    expected = farmetric.assess(model, X.drop(columns="species"), X["species"], random_state=1)
    assert other["held_out"]["scores"] == expected.scores.to_dict("index")


def test_each_parts_share_is_told_and_the_trees_can_be_left_out(fit, shared_fit, run, csv, train):
    assert "trees" in shared_fit(train).json["parts"]
    assert "Weight of each part in the stack" in run("inspect", "m.farm").out
    parts = fit(csv(train), "--no-trees", "--json").json["parts"]
    assert set(parts) == {"neighbours", "column effects"}
    assert sum(parts.values()) == pytest.approx(1)
    assert farmetric.load("m.farm").trees is False


def test_it_says_when_farm_is_better(fit, csv):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 40))).add_prefix("c")
    result = fit(csv(frame.assign(species=frame["c3"] * frame["c3"] > 0.5)), "--max-features", 1)
    assert "FARM beats plain k-NN" in result.out
    assert "and 34 more" in " ".join(result.line("not among the best 1"))


@pytest.mark.parametrize(
    ("farm", "verdicts"),
    [
        (0.82, ["is not significant"]),
        (0.8, ["no better"]),
        (0.7, ["no better", "majority-class baseline"]),
    ],
)
def test_a_poor_score_is_called_so(capsys, farm, verdicts):
    methods = {"FARM": farm, "plain k-NN": 0.8, "majority class": 0.7}
    scores = {m: {"accuracy": a, "balanced_accuracy": a, "log_loss": 1} for m, a in methods.items()}
    verdict = {"headline": "accuracy", "beats": {"plain k-NN": False}, "positive": None}
    show_scores(ScoreSummary(n_rows=500, scores=scores, **verdict), "Scores", None)
    said = capsys.readouterr().out.split("\n\n")[-1].splitlines()
    assert all(words in line for words, line in zip(verdicts, said, strict=True))


def test_a_label_that_one_row_has_is_pointed_out(fit, csv, train):
    train.loc[40, "species"] = "oka"
    assert "may be typos: 'oka'" in fit(csv(train)).err


def test_two_spellings_of_a_number_are_one_label(fit, csv, train):
    train["species"] = ["1", "1.0"] * 15 + ["2.0", "2"] * 30
    result = fit(csv(train), "--json")
    assert (result.json["classes"], result.json["class_sizes"]) == ([1, 2], [30, 60])
    assert "Took the labels '1.0', '2.0' for '1', '2'" in result.err


def test_id_and_drop_leave_columns_out(fit, run, csv, train):
    train = train.assign(**{"a,b": train["noise"], "c": train["noise"], "code": ["007", "8"] * 45})
    result = fit(csv(train), "--id", "Code", "--drop", "tag, NOISE", "--drop", "a,b", "--json")
    kinds = {column["column"]: column["kind"] for column in result.json["columns"]}
    assert [name for name in kinds if kinds[name] == "dropped"] == ["tag", "noise", "a,b"]
    assert list(farmetric.load("m.farm").feature_names_in_) == ["height", "soil", "c"]
    assert run("predict", "m.farm", "table.csv", "--json").json[0]["code"] == "007"


def test_a_sheet_is_chosen(fit, train):
    with pd.ExcelWriter("book.xlsx") as book:
        train.to_excel(book, sheet_name="all", index=False)
        train[::2].to_excel(book, sheet_name="half", index=False)
    assert fit("book.xlsx", "--sheet", "half", "--json").json["n_rows"] == 45


def test_without_an_output_nothing_is_saved(fit, run, csv, train):
    result = run("fit", csv(train), "--target", "species", encoding="ascii")
    assert "not saved" in result.err
    assert "####" in result.out
    assert [path.name for path in Path().iterdir()] == ["table.csv"]


def test_a_table_too_small_to_score_is_still_fitted(fit, csv):
    tiny = csv(pd.DataFrame({"x": [0.5, 0.7, 5.5], "species": ["a", "a", "b"]}))
    assert "leave out --report" in fit(tiny, "--report", "r.html").refusal()
    assert not Path("m.farm").exists()
    result = fit(tiny, "--json")
    assert result.json["held_out"] is None
    assert "too small for a hold-out score" in result.err


@pytest.mark.parametrize(
    ("target", "more", "code", "cause"),
    [
        ("height", ["--task", "classification"], 1, "does not look like classes"),
        ("tag", [], 1, "does not look like classes"),
        ("empty", [], 1, "holds no labels"),
        ("same", [], 1, "only one class"),
        ("species", ["--id", "species"], 2, "--target and --id both name"),
        ("species", ["--drop", "5"], 2, "--target and --drop both name"),
        ("species", ["--drop", "hight"], 1, "Near names: 'height'"),
        ("species", ["--drop", "1,2,3,4,6,7"], 1, "No column is left"),
    ],
)
def test_what_cannot_be_learned_is_refused(fit, csv, train, target, more, code, cause):
    table = csv(train.assign(empty=None, same="x"))
    assert cause in fit(table, *more, target=target).refusal(code)
    assert not Path("m.farm").exists()


def test_a_fit_past_the_memory_limit_is_refused_before_it_starts(fit, csv, train, monkeypatch):
    monkeypatch.setattr(memory, "MAX_FIT_BYTES", 1000)
    monkeypatch.setitem(vars(farmetric), "FARMClassifier", None)
    assert "GiB of memory, and the limit is" in fit(csv(train)).refusal()


@pytest.mark.parametrize(
    ("groups", "caps"),
    [
        ("0::/", {"memory.max": "2000"}),
        ("0::/jobs/7", {"jobs/memory.max": "2000", "jobs/7/memory.max": "max"}),
        ("5:cpu,cpuacct:/a\n4:memory:/docker/a", {"memory/memory.limit_in_bytes": "2000"}),
    ],
)
def test_a_containers_cap_is_the_limit(tmp_path, groups, caps):
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": caps[name] for name in caps}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    memory.check_memory(pd.DataFrame(np.zeros((10, 2))), tmp_path)
    with pytest.raises(ValueError, match="container or job is limited"):
        memory.check_memory(pd.DataFrame(np.zeros((100, 2))), tmp_path)


def test_the_estimate_counts_categories_and_not_ids(monkeypatch):
    monkeypatch.setattr(memory, "MAX_FIT_BYTES", 200_000)
    memory.check_memory(pd.DataFrame({"id": [f"r{i}" for i in range(1000)]}))
    with pytest.raises(ValueError, match="many categories"):
        memory.check_memory(pd.DataFrame({"town": [f"t{i % 100}" for i in range(1000)]}))


def test_select_gives_the_columns_their_frequency_and_the_reduced_table(run, csv, train):
    train.loc[4, "species"] = None
    result = run("select", csv(train), "--target", "species", "-o", "small.parquet")
    assert result.line("height")[1] == "100%"
    assert "noise" in result.out.split("Not kept")[1]
    kept = [name for name in ("height", "soil") if name in result.out.split("Not kept")[0]]
    assert pd.read_parquet("small.parquet").equals(train[["tag", *kept, "species"]])


def test_select_serves_scripts(run, csv, train):
    result = run("select", csv(train), "--target", -1, "--max-features", 1, "--json").json
    assert len(result["kept"]) == 1
    assert result["columns"][0]["frequency"] > 0.6
