"""Files as people save them, from `fit` to `predict`."""

import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from farmetric import FARMClassifier, save
from farmetric.data.files import limits
from farmetric.storage import archive
from farmetric.workflows.job import Listener
from farmetric.workflows.reading.files import TrainingFile
from farmetric.workflows.reading.training_table import read_training_table


def european(frame):
    heights = [f"{h:,.1f}".translate({44: ".", 46: ","}) for h in frame["height"]]
    text = frame.assign(height=heights).to_csv(index=False, sep=";", decimal=",")
    return ("Plants of 2024\n\n" + text + "\n\n").replace("\n", "\r\n").encode("cp1252")


def padded(frame):
    text = frame.to_csv(index=False).replace(",", " , ")
    return text.replace("\n", "\n\n", 3).encode("utf-8-sig")


def arff(frame):
    kinds = "string", "numeric", "{clay,grès}", "numeric", "{fir,oak,palm}"
    header = "".join(f"@attribute {n} {kind}\n" for n, kind in zip(frame, kinds, strict=True))
    return f"@relation plants\n{header}@data\n{frame.to_csv(index=False, header=False)}".encode()


FORMS = {
    "european": european,
    "padded": padded,
    "arff": arff,
    "utf16": lambda frame: frame.to_csv(index=False, sep="\t").encode("utf-16"),
    "gzip": lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
    "parquet": lambda frame: frame.to_parquet(),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.slow
def test_any_form_gives_the_clean_result(fit, shared_fit, run, csv, train, new, form):
    clean = shared_fit(train).json
    clean_predictions = run("predict", "m.farm", csv(new)).out
    Path("train").write_bytes(form(train))
    Path("new").write_bytes(form(new))
    assert run("predict", "m.farm", "new").out == clean_predictions
    messy = fit("train", "--json").json
    assert (messy["columns"], messy["held_out"]) == (clean["columns"], clean["held_out"])


def test_an_ambiguous_file_names_a_flag_that_prediction_remembers(fit, run, csv, train):
    days = [
        f"{1 + i % 12:02}/{2 if s == 'fir' else 9:02}/2024" for i, s in enumerate(train.species)
    ]
    table = csv(pd.DataFrame({"sown": days, "species": train["species"] == "fir"}))
    assert "--date-order" in fit(table).refusal()
    assert fit(table, "--date-order", "dmy").code == 0
    Path("new.csv").write_text("sown\n09/02/2024\n02/09/2024\n")
    assert list(run("predict", "m.farm", "new.csv").table["prediction"]) == [True, False]


def test_a_column_keeps_the_type_that_it_had_in_training(fit, run, csv):
    hours = np.arange(60) % 20
    frame = pd.DataFrame({"at": [f"{h}:30" for h in hours], "zip": ["01", "1", "x1"] * 20})
    frame["species"] = np.where(hours > 9, "late ", "early ") + frame["zip"]
    assert fit(csv(frame)).code == 0
    Path("new.csv").write_text("ZIP,At\n01,2:00\n1,17:45\n")
    result = run("predict", "m.farm", "new.csv")
    assert (list(result.table["prediction"]), result.err) == (["early 01", "late 1"], "")


def test_no_header_and_a_target_that_new_rows_lack(fit, run, csv, train, new):
    order = ["species", "height", "noise", "soil"]
    train.loc[5, "noise"] = None
    result = fit(csv(train[order], "plants.data", header=False, na_rep="?"), target=1)
    assert "1 missing" in result.out
    for columns in order, order[1:]:
        result = run("predict", "m.farm", csv(new[columns], header=False))
        assert list(result.table["prediction"]) == list(new["species"])
    assert "taking 'column_1' to be absent" in result.err
    named = run("predict", "m.farm", csv(new[["tag", *order[1:]]], header=False), "--id", 1).table
    assert named.iloc[-1, :2].tolist() == ["T1-011", "palm"]
    assert "by position" in run("predict", "m.farm", csv(new[order[2:]], header=False)).refusal()


def test_new_rows_without_a_header_fit_a_model_that_had_one(run, model, csv, new):
    result = run("predict", model, csv(new.drop(columns="species"), header=False))
    assert result.out == run("predict", model, csv(new)).out


def test_libsvm_rows_need_not_mention_every_feature(fit, run):
    lines = [f"+1 1:{1 + i / 50}\n-1 3:{1 + i / 50}\n" for i in range(20)]
    Path("train.txt").write_text("".join(lines))
    Path("new.txt").write_text("0 1:1.2\n")
    assert fit("train.txt", target="label").code == 0
    assert run("predict", "m.farm", "new.txt", "--json").json[0]["prediction"] == "+1"


def test_the_target_is_matched_loosely_or_near_names_are_listed(fit, csv, train):
    table = csv(train.rename(columns={"species": " species"}))
    assert fit(table, "--json", target="Species").json["target"] == "species"
    assert "Near names: 'species'" in fit(table, target="specis").refusal()


def test_a_row_number_that_follows_the_classes_only_names_the_rows(fit, run, csv, train):
    train = train.drop(columns="tag").assign(n=range(501, 591))
    result = fit(csv(train), "--json")
    assert "n" not in result.json["kept"]
    assert "'n' looks like an id" in result.err
    assert run("predict", "m.farm", "table.csv").table["n"][0] == 501
    assert set(run("similar", "m.farm", "--row", 590).table["label"]) == {"palm"}


def test_a_declared_copy_of_the_target_is_kept_with_one_warning(fit, csv, train):
    table = csv(train.assign(code=train["species"].str[0]))
    result = fit(table, "--kind", "code=category", "--json")
    assert "code" in result.json["kept"]
    assert result.err.count("Warning: The target is almost determined by 'code'") == 1
    assert any("determined by 'code'" in note for note in result.json["notes"])


def test_rows_with_no_label_are_counted_and_keep_their_place(fit, run, csv, train):
    train.loc[[0, 1], "species"] = None, "?"
    result = fit(csv(train.drop(columns="tag")), "--json")
    assert result.json["n_rows"] == 88
    assert "2 rows with no label" in result.err
    found = run("similar", "m.farm", "--row", 90).table
    assert list(found["height"]) == list(train["height"][found["id"] - 1])


def test_unseen_and_stray_cells_get_one_note_each(run, model, csv, train, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_CHARACTERS", 600)
    train["height"] = train["height"].astype(object)
    train.loc[[3, 80], "soil"] = "peat", "chalk"
    train.loc[[5, 85], "height"] = "tall", "short"
    result = run("predict", model, csv(train))
    assert len(result.table) == 90
    assert result.err.count("'soil'") == result.err.count("'tall'") == 1
    assert result.err.count("'height' lacks a value in 2 of 90 rows") == 1


def test_a_missing_column_is_named(run, model, csv, new):
    line = run("predict", model, csv(new.drop(columns="soil"))).refusal()
    assert "table.csv: The table lacks columns that the model needs: 'soil'" in line


def test_labels_and_categories_stay_the_text_that_they_are(fit, run, csv, train):
    train["species"] = train["species"].map({"fir": "NA", "oak": "None", "palm": "007"})
    train["soil"] = train["soil"].map({"clay": "NA", "grès": "007"})
    assert fit(csv(train), "--json").json["classes"] == ["007", "NA", "None"]
    rows = run("predict", "m.farm", "table.csv", "--json").json
    assert [row["prediction"] for row in rows] == list(train["species"])
    assert run("similar", "m.farm", "--row", "T0-089", "--json").json[0]["soil"] == "007"


def test_whole_numbers_are_labels_in_their_own_order(fit, csv, train):
    train["species"] = train["species"].map({"fir": 10, "oak": -1, "palm": 2})
    assert fit(csv(train), "--json").json["classes"] == [-1, 2, 10]


def test_hostile_names_stay_text_everywhere(fit, run, csv, train):
    names = {"tag": "=1+1", "height": "<script>", "soil": "[red]", "noise": "$x$\x1b[2J"}
    train["species"] = train["species"].replace({"fir": "=2+2", "oak": "[/b]:smile:\x1b[0m"})
    table = csv(train.rename(columns=names))
    result = fit(table, "--report", "r.html", terminal=True)
    assert all(name in result.out for name in ["=1+1", "<script>", "[red]", r"$x$\x1b[2J"])
    page = Path("r.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    for command in "predict", "evaluate", "similar", "explain":
        rows = ["--row", "T0-040"] if command in ("similar", "explain") else []
        result = run(command, "m.farm", table, *rows, terminal=True)
        assert "[/b]:smile:" in result.out
        assert (result.code, "\x1b" in result.out + result.err) == (0, False)
    result = run("predict", "m.farm", table)
    assert result.out.startswith("'=1+1,prediction")
    assert result.err.count("apostrophe") == 1
    run("predict", "m.farm", table, "-o", "p.xlsx")
    sheet = openpyxl.load_workbook("p.xlsx").active
    cells = [(sheet[at].value, sheet[at].data_type) for at in ("A1", "B2")]
    assert cells == [("=1+1", "s"), ("=2+2", "s")]


def test_a_bad_model_file_is_refused_in_one_line(run, model, csv, new, monkeypatch):
    table = csv(new)
    Path("cut.farm").write_bytes(model.read_bytes()[:2000])
    with zipfile.ZipFile(model) as old, zipfile.ZipFile("newer.farm", "w") as newer:
        manifest = json.loads(old.read(archive.MANIFEST))
        newer.writestr(archive.MANIFEST, json.dumps(manifest | {"format": 999}))
    # Unpickled, this would make a folder.
    Path("pickle.farm").write_bytes(b"cos\nmkdir\n(S'ran'\ntR.")
    causes = {"cut.farm": "damaged", "newer.farm": "Upgrade", "pickle.farm": "not a farmetric"}
    for name, cause in (
        causes | {table: "not a farmetric", "none": "no such", ".": "folder"}
    ).items():
        assert cause in run("predict", name, table).refusal()
    assert not Path("ran").exists()
    monkeypatch.setattr(archive, "MAX_BYTES", 100)
    assert "too large" in run("inspect", model).refusal()


def test_kind_overrules_the_guesses_and_new_rows_follow(fit, run, csv, train):
    train = train.assign(n=range(1, 91), soil=train["soil"].map({"clay": "1.10", "grès": "1.1"}))
    assert "--kind" in fit(csv(train), "--kind", "height=float").refusal(2)
    assert "--task" in fit("table.csv", "--kind", "species=category").refusal(2)
    result = fit("table.csv", "--kind", "n=number", "--kind", "Soil=category", "--json")
    kinds = {each["column"]: each["kind"] for each in result.json["columns"]}
    assert (kinds["n"], kinds["soil"]) == ("number", "category")
    assert "To use it as a feature, set --kind" in result.err
    assert "not seen" not in run("predict", "m.farm", "table.csv").err


def test_another_known_unit_gives_the_same_answers(shared_fit, run, csv, train, new):
    shared_fit(train.assign(height=train["height"].astype(str) + " cm"))
    csv(new, "cm.csv")
    csv(new.assign(height=(new["height"] / 100).astype(str) + " m"), "m.csv")
    for command, *flags in ["predict"], ["explain", "-o", "-"]:
        expected, found = (run(command, "m.farm", name, *flags) for name in ("cm.csv", "m.csv"))
        pd.testing.assert_frame_equal(found.table, expected.table, atol=1e-4)
        assert "Warning" not in found.err


def test_an_unknown_unit_gets_one_warning(shared_fit, run, csv, train, new):
    shared_fit(train.assign(height=train["height"].astype(str) + " cm"))
    result = run("predict", "m.farm", csv(new.assign(height=new["height"].astype(str) + " kg")))
    assert (
        result.err.count("Warning: Column 'height' is written in 'kg', but training had 'cm'") == 1
    )


def test_bom_marks_a_csv_for_excel(run, model, csv, new):
    assert run("predict", model, csv(new), "--bom", "-o", "out.csv").code == 0
    assert Path("out.csv").read_text("utf-8") == "\ufeff" + run("predict", model, "table.csv").out


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("text", None),
        ("columns", 3),
        ("conventions", "dmy"),
        ("id", {"type": "list", "items": []}),
        ("n_rows", "many"),
        ("held_out", {"type": "dict", "items": [["n_rows", 5]]}),
    ],
)
def test_edited_facts_are_refused_in_one_line(run, model, key, value):
    with zipfile.ZipFile(model) as old, zipfile.ZipFile("edited.farm", "w") as edited:
        manifest = json.loads(old.read(archive.MANIFEST))
        manifest["facts"][key] = value
        for name in old.namelist():
            edited.writestr(
                name, json.dumps(manifest) if name == archive.MANIFEST else old.read(name)
            )
    assert "damaged" in run("inspect", "edited.farm").refusal()


def test_the_shell_reads_dates_as_a_model_from_python_did(run):
    days = pd.date_range("2024-01-01", periods=40, freq="9D")
    model = FARMClassifier(encoding="plain", cv=2, n_jobs=1)
    model.fit(pd.DataFrame({"sown": days.strftime("%d/%m/%Y")}), days.month > 6)
    save(model, "m.farm")
    Path("new.csv").write_text("sown\n02/11/2024\n11/02/2024\n")
    assert list(run("predict", "m.farm", "new.csv").table["prediction"]) == [True, False]


def test_labels_that_a_file_declares_are_classes_however_they_look(tmp_path):
    (tmp_path / "t").write_text("".join(f"1,{i} 1:{i}\n" for i in range(30)))
    table = read_training_table(TrainingFile(table=str(tmp_path / "t"), target="label"), Listener())
    assert (table.is_regression, table.y.nunique()) == (False, 30)
