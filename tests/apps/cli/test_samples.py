"""A matrix with a column for each sample is used as it was saved, with its sample sheet."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from farmetric import read_table

RNG = np.random.default_rng(0)
SAMPLES = [f"GSM{i:03}" for i in range(40)]
TUMOURS = np.tile(["ALL", "AML"], 20)
GENES = pd.DataFrame(RNG.normal(size=(30, 40)).round(3), [f"g{i}" for i in range(30)], SAMPLES)
GENES.loc["g7"] = (GENES.loc["g7"] + 6 * (TUMOURS == "AML")).round(3)
GENES = GENES.rename_axis("gene")
SHEET = pd.DataFrame({"sample": SAMPLES, "tumour": TUMOURS}).sample(frac=1, random_state=0)
METRIC = ("metric", "genes.csv", "--transpose", "--max-features", 1, "--target")


@pytest.fixture(autouse=True)
def _files(_own_folder):
    GENES.to_csv("genes.csv")
    SHEET.to_csv("samples.csv", index=False)


def write_gct(path):
    annotated = GENES.reset_index()
    annotated.insert(1, "Description", [f"a protein of type {chr(97 + i % 9)}" for i in range(30)])
    Path(path).write_text("#1.2\n30\t40\n" + annotated.to_csv(sep="\t", index=False))


def write_geo(path):
    metadata = GENES[:0].reindex(["!Sample_title", "!Sample_source"]).astype(object)
    metadata.iloc[:] = [[f"patient {i}" for i in range(40)], TUMOURS]
    above = "!Series_title\tLeukaemia\n\n" + metadata.to_csv(sep="\t", header=False)
    table = GENES.to_csv(sep="\t")
    Path(path).write_text(f"{above}!series_matrix_table_begin\n{table}!series_matrix_table_end\n")


WRITERS = {
    "series_matrix.txt": write_geo,
    "names_last.csv": lambda path: GENES.assign(gene=GENES.index).to_csv(path, index=False),
    "genes.csv": GENES.to_csv,
    "r.txt": lambda path: GENES.to_csv(path, sep="\t", index_label=False),
    "genes.gct": write_gct,
    "genes.xlsx": lambda path: GENES.to_excel(path, engine="xlsxwriter"),
    "genes.parquet": GENES.to_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_any_format_is_transposed(name):
    WRITERS[name](name)
    frame = read_table(name, transpose=True)
    assert list(frame) == ["row_name", *GENES.index]
    assert frame["row_name"].tolist() == SAMPLES
    np.testing.assert_array_equal(frame.iloc[:, 1:], GENES.T)


def test_a_bare_matrix_has_no_names():
    np.save("genes.npy", GENES)
    np.testing.assert_array_equal(read_table("genes.npy", transpose=True), GENES.T)


def test_numbered_samples_and_genes_are_names():
    Path("counts.csv").write_text("gene,7,3\n1017,5,6\n672,8,9\n")
    frame = read_table("counts.csv", transpose=True)
    assert frame.to_dict("list") == {"row_name": ["7", "3"], "1017": [5, 6], "672": [8, 9]}


def test_a_shuffled_sheet_is_joined_by_id(run):
    extra = pd.DataFrame({"sample": ["GSM999"], "tumour": ["ALL"]})
    pd.concat([SHEET[1:], extra]).iloc[:, ::-1].to_csv("samples.csv", index=False)
    result = run(*METRIC, "samples.csv", "-o", "m.farm")
    assert result.line("g7")
    assert "lacks 1 id: 'GSM999'" in result.err
    assert "Left out 1 row with no label in 'tumour'" in result.err
    neighbours = run("similar", "m.farm", "genes.csv", "--transpose").table
    assert neighbours["label"].tolist() == [TUMOURS[SAMPLES.index(id)] for id in neighbours["id"]]


def test_new_rows_are_joined_too(run):
    SHEET.assign(age=50).to_csv("samples.csv", index=False)
    labelled = ("genes.csv", "--transpose", "--target", "samples.csv:tumour")
    assert run("fit", *labelled, "-o", "m.farm").code == 0
    assert run("evaluate", "m.farm", *labelled).line("accuracy")[1] == "100%"
    assert "--transpose" in run("predict", "m.farm", "genes.csv").refusal()
    assert "samples.csv" in run("evaluate", "m.farm", *labelled, "-o", "samples.csv").err
    assert len(pd.read_csv("samples.csv").columns) == 3


@pytest.mark.parametrize("target", ["tumour", "samples.csv", "labels.csv"])
def test_the_refusal_suggests_transposing(run, target):
    SHEET["tumour"].to_csv("labels.csv", index=False)
    refusal = run("metric", "genes.csv", "--target", target).refusal()
    assert "--transpose" in refusal
    assert ("--target FILE" in refusal) == (target == "tumour")


def test_an_ambiguous_sheet_is_refused(run):
    SHEET.assign(age=50).to_csv("wide.csv", index=False)
    assert "wide.csv:age" in run(*METRIC, "wide.csv").refusal()
    pd.concat([SHEET, SHEET[:1].assign(tumour="other")]).to_csv("twice.csv", index=False)
    assert "different labels" in run(*METRIC, "twice.csv").refusal()


def test_a_feature_is_not_taken_for_the_id(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(1, 90, 100), "pay": rng.random(100)})
    table.to_csv("people.csv", index=False)
    labels = pd.DataFrame({"id": range(1, 101), "left": rng.choice(["yes", "no"], 100)})
    labels.to_csv("labels.csv", index=False)
    assert "--id" in run("select", "people.csv", "--target", "labels.csv").refusal()
