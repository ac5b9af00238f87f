"""Test what the report says, and how its file is written."""

import html
import re
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from farmetric import FARM, TableWarning, assess, evaluate, write_report
from farmetric._core.errors import Message, Option
from farmetric.apps.report.confusion import summarise_confusion
from farmetric.apps.report.examples import choose_examples
from farmetric.apps.report.figures import Pictures


def words(path):
    body = path.read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split())


@pytest.fixture
def report_text(tmp_path, monkeypatch):
    """Return a function that gives a report's text. It skips the pictures, which are slow."""
    monkeypatch.setattr("farmetric.apps.report.page.draw_pictures", lambda *_: Pictures())

    def write(model, evaluation, **options):
        write_report(model, evaluation, tmp_path / "report.html", **options)
        return words(tmp_path / "report.html")

    return write


def test_the_finding_comes_first_and_the_notes_last(assessed):
    model, evaluation, path = assessed
    text = words(path)
    accuracy = evaluation.scores["accuracy"]
    parts = [
        f"predicts <u>kind with an accuracy of {accuracy['FARM']:.1%}",
        f"columns kept{model.get_support().sum()} of 5",
        "Directions",
        "Column importance",
        "Weight of each part in the stack",
        "Measured on 60 rows in a hold-out set",
        f"{accuracy['linear model']:.1%} {accuracy['plain k-NN']:.1%}",
        "Confusion matrix",
        "Two maps",
        "Error Row",
        "A <em> note.",
        "same: left out: every row has the same value",
        "$x$: number; 6 missing",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert "optimistic" not in text


@pytest.mark.parametrize("clear", [True, False])
def test_a_lead_that_could_be_chance_is_called_so(assessed, report_text, clear):
    model, evaluation, _ = assessed
    scores = evaluation.scores.copy()
    scores.loc["plain k-NN", "accuracy"] = 0.1
    text = report_text(
        model, replace(evaluation, scores=scores, beats=evaluation.beats | {"plain k-NN": clear})
    )
    assert ("beats plain k-NN" in text, "over plain k-NN is not significant" in text) == (
        clear,
        not clear,
    )


def test_a_note_is_a_warning_by_its_options_and_not_by_its_text(assessed, report_text):
    notes = [Message("Use ", Option("time", "row"), "."), "A column is named --time."]
    text = report_text(*assessed[:2], notes=notes)
    assert "The scores may be optimistic. Use --time row." in text
    assert text.count("optimistic") == 1


def test_random_labels_are_no_finding(table, quick, report_text):
    X = table[0]
    y = np.random.default_rng(0).permutation(table[1])
    model = quick().fit(X[:120], y[:120])
    text = report_text(model, evaluate(model, X[120:], y[120:]))
    assert "does not predict the label clearly better than the baseline" in text
    assert not re.search("The model (relies|needs)", text)


def test_finding_a_rare_class_counts_though_guessing_is_more_often_right(quick, report_text):
    y = np.arange(1200) % 20 == 0
    X = np.random.default_rng(0).normal(size=(1200, 2)) + 1.5 * y[:, None]
    model = quick(class_weight="balanced").fit(X[:600], y[:600])
    evaluation = evaluate(model, X[600:], y[600:])
    assert evaluation.scores["accuracy"].idxmax() == "majority class"
    recall = evaluation.scores["lift"]["FARM"] / 10
    assert f"finds {recall:.0%} of the rows with label = True" in report_text(model, evaluation)


def test_scoring_the_training_rows_is_called_out(assessed, table, report_text):
    text = report_text(assessed[0], evaluate(assessed[0], *table))
    assert "About 100% of the scored rows equal a training row" in text
    assert "hold-out set" not in text


def test_new_rows_that_equal_old_ones_by_chance_are_not_called_out(table, quick, report_text):
    X = table[0][["_x"]]
    y = table[1]
    model = quick().fit(X[:150], y[:150])
    assert "optimistic" not in report_text(model, evaluate(model, X[150:], y[150:]))
    assert "optimistic" in report_text(model, evaluate(model, X[:150], y[:150]))


def test_a_column_that_copies_the_target_is_called_out_before_the_scores(table, quick, report_text):
    X = table[0].assign(answer=table[1])
    y = table[1]
    with pytest.warns(TableWarning, match="determined by"):
        model = quick(column_kinds={"answer": "category"}).fit(X, y)
    text = report_text(model, assess(model, X, y))
    assert text.index("is almost determined by 'answer'") < text.index("Scores Measured on")
    assert "It made no errors" in text


def test_one_row_of_an_unknown_class(assessed, table, tmp_path):
    model = assessed[0]
    path = tmp_path / "one.html"
    with pytest.warns(TableWarning, match="not seen in training"):
        evaluation = evaluate(model, table[0][:1], ["new"])
    write_report(model, evaluation, path, notes="One\0 note \udc80.")
    text = words(path)
    for part in (
        "on 1 row.",
        "but the true label is new",
        "in 1 scored row",
        r"One\x00 note \udc80.",
    ):
        assert part in text


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.slow
def test_tables_without_names(quick, form, tmp_path):
    y = np.arange(80) % 2
    X = np.random.default_rng(0).normal(size=(80, 3)) + np.outer(y, [0, 3, 0])
    write_report(quick().fit(form(X), y), assess(quick(), form(X), y), tmp_path / "a.html")
    assert re.search("(needs only|relies most on) x1", words(tmp_path / "a.html"))


def test_long_lists_are_cut_and_say_so(crowded):
    model, _, path = crowded
    text = words(path)
    assert f"And {model.get_support().sum() - 500} more." in text
    assert "and 5 more are not" in text


def test_a_cut_confusion_matrix_keeps_the_mistakes():
    counts = 5 * np.eye(40, dtype=int)
    counts[39, 35] = 3
    counts[38, 39] = 1
    confusion = summarise_confusion(pd.DataFrame(counts))
    assert confusion.commonest_errors == [(39, 35, 3), (38, 39, 1)]
    assert [row.label for row in confusion.rows] == [*range(28), 38, 39]
    assert [(row.counts[-2:], row.n_elsewhere) for row in confusion.rows[-2:]] == [
        ([5, 1], 0),
        ([0, 5], 3),
    ]


def test_examples_include_the_surest_mistake_with_its_own_cells(assessed, table):
    predictions = assessed[1].predictions
    examples = choose_examples(*assessed[:2], are_training_rows=True)
    assert [example.row.correct for example in examples] == [True, True, False, False]
    assert examples[0].row.label != examples[1].row.label
    assert examples[2].row.probability == predictions.query("not correct")["probability"].max()
    cells = table[0].set_index("id")
    for example in examples:
        shown = {reason.name: reason.value for reason in example.breakdown.reasons}
        assert shown["_x"] == cells["_x"][example.row.id]
        assert example.row.id not in [neighbour.id for neighbour in example.neighbours]


@pytest.mark.slow
def test_the_same_file_whatever_matplotlibs_settings(crowded, tmp_path, recwarn):
    model, evaluation, path = crowded
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        write_report(model, evaluation, tmp_path / "again.html")
        assert matplotlib.rcParams["text.usetex"]
    assert (tmp_path / "again.html").read_bytes() == path.read_bytes()
    assert [str(warning.message) for warning in recwarn] == []


def test_a_failure_leaves_the_old_report(assessed, tmp_path, monkeypatch):
    def fill_the_disk(self, text, **_):
        self.write_bytes(text[:100].encode())
        raise OSError("No space left on device")

    path = tmp_path / "report.html"
    path.write_text("old")
    monkeypatch.setattr("pathlib.Path.write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        write_report(*assessed[:2], path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_refusals(assessed, crowded, table, tmp_path):
    model, evaluation, _ = assessed
    path = tmp_path / "report.html"
    with pytest.raises(TypeError, match="needs a FARMClassifier"):
        write_report(FARM(), evaluation, path)
    with pytest.raises(TypeError, match=r"farmetric\.evaluate"):
        write_report(model, evaluation.scores, path)
    for pair in (crowded[0], evaluation), (model, evaluate(evaluation.model, *table)):
        with pytest.raises(ValueError, match="of another model"):
            write_report(*pair, path)
    with pytest.raises(ValueError, match="no folder"):
        write_report(model, evaluation, tmp_path / "absent" / "report.html")
    assert not list(tmp_path.iterdir())
