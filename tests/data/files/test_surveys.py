"""The exports of survey tools, and the files of SPSS, Stata and SAS, give their answers."""

import csv
import datetime
import gzip
import io
import json
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

from farmetric._core.errors import InputError
from farmetric.data.files import read_chunks, read_table

ANSWERS = [[f"R_{i}x", 1 + i % 5, 18 + i, ["Yes", "No"][i % 2]] for i in range(20)]
PEOPLE = pd.DataFrame(
    {
        "age": [34.0, 99.0, None, 51.0],
        "mood": [3.0, 1.0, 2.0, None],
        "town": ["Århus", "Ely", "", "007"],
        "joined": [datetime.date(2024, 1, day) for day in (1, 2, 3, 31)],
    }
)
LABELS = {"mood": {1: "low", 2: "fair", 3: "high"}, "age": {99: "99 or older"}}
EXPECTED = {
    "age": [34, 99, None, 51],
    "mood": ["high", "low", "fair", None],
    "town": ["Århus", "Ely", None, "007"],
    "joined": list(pd.to_datetime(PEOPLE["joined"])),
}


def as_csv(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("options", [{}, {"kinds": {"Q1": "number"}}])
def test_qualtrics_codes_name_the_columns_even_if_one_repeats(read, options):
    codes = ["ResponseId", "Q1", "Q2", "Q2"]
    questions = ["Response ID", "How good was it,\nin all?", "Your age?", "Would you return?"]
    import_ids = [json.dumps({"ImportId": f"QID{i}"}) for i in range(4)]
    frame = read(as_csv(codes, questions, import_ids, *ANSWERS), **options)
    assert list(frame) == ["ResponseId", "Q1", "Q2", "Q2_2"]
    assert frame["Q1"].tolist() == [row[1] for row in ANSWERS]


def test_surveymonkey_questions_name_the_columns_with_their_choices(read):
    questions = ["Respondent ID", "Rate these", "", "Would you return?"]
    frame = read(as_csv(questions, ["", "Room", "Pool", "Response"], *ANSWERS))
    assert list(frame) == [
        "Respondent ID",
        "Rate these Room",
        "Rate these Pool",
        "Would you return?",
    ]
    assert frame.to_numpy().tolist() == ANSWERS


@pytest.mark.parametrize("cells", ["unknown,unknown,unknown", "<0.5,<1,<0.1"])
def test_a_first_row_of_placeholders_is_no_description(read, cells):
    body = "".join(f"r{i},{i},{i % 3},{i * 7}\n" for i in range(30))
    assert len(read(f"id,a,b,c\nr,{cells}\n{body}")) == 31


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels_replace_the_codes_of_categories_only(tmp_path, cells, write):
    path = tmp_path / "people"
    write(PEOPLE, path, variable_value_labels=LABELS)
    frame = read_table(path)
    assert cells(frame) == EXPECTED
    assert frame["mood"].dtype == "category"
    assert cells(pd.concat(read_chunks(path))) == EXPECTED


def test_spss_declares_an_order_and_missing_values(tmp_path, save):
    path = tmp_path / "people.sav"
    pyreadstat.write_sav(
        PEOPLE,
        path,
        variable_value_labels=LABELS,
        variable_measure={"mood": "ordinal"},
        missing_ranges={"age": [99]},
    )
    frame = read_table(save(gzip.compress(path.read_bytes())))
    assert frame["mood"].dtype == pd.CategoricalDtype(["low", "fair", "high"], ordered=True)
    assert frame["age"].isna().tolist() == [False, True, True, False]


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_files_that_pandas_wrote(tmp_path, cells, version):
    frame = pd.DataFrame({"wage": [10.5, 11.5], "union": pd.Categorical(["yes", "no"])})
    frame.to_stata(tmp_path / "panel.dta", write_index=False, version=version)
    assert cells(read_table(tmp_path / "panel.dta")) == cells(frame)


def copy_sas_sample(name, path):
    """Unpack `PEOPLE` or their `LABELS`, which ReadStat's C library wrote, as pyreadstat cannot."""
    packed = Path(__file__).with_name("sas") / f"{name}.gz"
    path.write_bytes(gzip.decompress(packed.read_bytes()))


@pytest.mark.parametrize("catalog", ["people.sas7bcat", "formats.sas7bcat"])
def test_a_sas_data_set_takes_value_labels_from_a_catalog_beside_it(tmp_path, cells, catalog):
    path = tmp_path / "people.sas7bdat"
    copy_sas_sample("people.sas7bdat", path)
    assert cells(read_table(path)) == EXPECTED | {"mood": [3, 1, 2, None]}

    copy_sas_sample("formats.sas7bcat", tmp_path / catalog)
    assert cells(read_table(path)) == EXPECTED

    (tmp_path / catalog).write_bytes(b"cut short")
    with pytest.raises(InputError, match=f"{catalog} is not a readable SAS catalog"):
        read_table(path)


def test_a_sas_transport_file(tmp_path, cells):
    pyreadstat.write_xport(PEOPLE[["age", "joined"]], tmp_path / "people.xpt")
    frame = read_table(tmp_path / "people.xpt")
    assert cells(frame) == {"age": EXPECTED["age"], "joined": EXPECTED["joined"]}


@pytest.mark.parametrize(
    ("head", "program"),
    [(b"$FL2", "SPSS"), (b"<stata_dta>", "Stata"), (bytes(12) + b"\xc2\xea\x81\x60", "SAS")],
)
def test_a_damaged_file_is_refused_by_name(read, head, program):
    with pytest.raises(InputError, match=f"not a readable {program} file"):
        read(head + b"cut short")


def test_new_rows_get_value_labels_as_training_did(tmp_path):
    path = tmp_path / "new.dta"
    rows = pd.DataFrame({"age": [99.0, 99.0, 99.0], "mood": [1.0, 2.0, 9.0]})
    pyreadstat.write_dta(rows, path, variable_value_labels=LABELS)
    [frame] = read_chunks(path, kinds={"age": "number", "mood": "category"})
    assert frame.to_dict("list") == {"age": [99, 99, 99], "mood": ["low", "fair", "9"]}
