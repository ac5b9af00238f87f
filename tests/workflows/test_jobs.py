"""Jobs run without a front end, print nothing, and name options as data."""

import pickle
from dataclasses import replace

import pandas as pd
import pytest

import farmetric
from farmetric._core.errors import InputError, UsageError, message_of
from farmetric._core.notes import UnparsedCellWarning, refuse_unparsed_cells, warn
from farmetric.apps.explorer.spelling import spell_for_page
from farmetric.storage.saved import read
from farmetric.workflows.answers.predict import PredictJob
from farmetric.workflows.edits import RemoveJob
from farmetric.workflows.fitting.metric import MetricJob
from farmetric.workflows.fitting.predictor import PredictorJob
from farmetric.workflows.job import Listener
from farmetric.workflows.reading.files import NewRowsFile, TrainingFile
from farmetric.workflows.reading.training_table import read_training_table
from farmetric.workflows.summaries.columns import ColumnStatus
from farmetric.workflows.summaries.model import summarise_saved


class Recorder(Listener):
    def __init__(self):
        super().__init__()
        self.notes = []
        self.progress = 0

    def on_note(self, message):
        self.notes.append(message)

    def on_progress(self, stage, share):
        self.progress += share


@pytest.fixture
def file(tmp_path):
    rows = range(40)
    columns = {
        "name": [f"r{i}" for i in rows],
        "x": [i % 2 * 10 + i % 7 / 10 for i in rows],
        "same": 1,
        "secret": [i % 3 for i in rows],
        "y": ["no", "yes"] * 19 + ["no", None],
    }
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
    return TrainingFile(table=str(tmp_path / "t.csv"), target="y", id="name", drop=["secret"])


def test_a_file_is_fitted_answered_and_edited_in_silence(file, tmp_path, capsys):
    path = str(tmp_path / "m.farm")
    job = pickle.loads(pickle.dumps(PredictorJob(file=file, trees=False)))
    listener = Recorder()
    with listener.listening():
        result = job.run(listener)
        with result.saving(path):
            pass
        [answers] = PredictJob(model=path, file=NewRowsFile(table=file.table)).run(listener)
        removal = RemoveJob(model=path, output=path, rows=["r0"], store_only=True).run(listener)

    assert capsys.readouterr() == ("", "")
    assert listener.notes[0] == result.notes[0] == "Left out 1 row with no label in 'y'."
    assert listener.progress == pytest.approx(2)
    assert list(answers["prediction"]) == ["no", "yes"] * 20
    assert (removal.n_removed, removal.n_stored, removal.is_refitted) == (1, 38, False)

    summary = summarise_saved(read(path))
    assert {column.name: column.status for column in summary.columns} == {
        "x": ColumnStatus.KEPT,
        "same": ColumnStatus.LEFT_OUT,
        "name": ColumnStatus.LEFT_OUT,
        "secret": ColumnStatus.LEFT_OUT,
    }
    assert summary.column_keys[1:] == tuple(farmetric.load(path).columns_)


def test_an_error_keeps_its_options_for_another_process_to_spell(file, tmp_path):
    with pytest.raises(UsageError) as caught:
        read_training_table(replace(file, id="y"), Listener())
    message = message_of(pickle.loads(pickle.dumps(caught.value)))
    assert message == "--target and --id both name 'y'. Change one of them."
    assert message.options == ["target", "id"]
    assert spell_for_page(message, tmp_path).startswith("“Column to predict” and “Read as” both")


def test_a_cell_that_looks_like_a_flag_is_not_respelled(tmp_path):
    assert spell_for_page("The label is ' --sheet'.", tmp_path) == "The label is ' --sheet'."


def test_a_cluster_refuses_an_option_that_it_cannot_honour(file):
    with pytest.raises(UsageError) as caught:
        MetricJob(file=file, scheduler="unused", resamples=5)
    assert message_of(caught.value).options == ["resamples", "scheduler"]


def test_unparsed_cells_are_warned_of_once_or_refused():
    first, second = (UnparsedCellWarning.about("x", "number", [cell]) for cell in "ab")
    listener = Listener()
    with listener.listening():
        warn(first)
        warn(second)
    assert listener.warnings == [
        "Column 'x' has cells that are not numbers, treated as missing: 'a'."
    ]
    with pytest.raises(InputError, match=r"not numbers: 'b'\.$"):
        refuse_unparsed_cells((second,))
