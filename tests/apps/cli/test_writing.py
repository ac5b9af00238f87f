"""Every command writes through one path, which protects its inputs, locks and sets permissions."""

import os
import shutil
import stat
import subprocess
import sys
import threading
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import farmetric
from farmetric._core.atomic import locked_partial_path
from farmetric.apps.cli import main
from farmetric.apps.cli.options import output_path
from farmetric.apps.cli.parser import COMMANDS

pytestmark = pytest.mark.skipif(os.name != "posix", reason="modes and descriptors are POSIX")
needs_root = pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="chown needs root")


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def own(model):
    shutil.copyfile(model, "own.farm")
    return "own.farm"


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize("command", COMMANDS)
def test_an_argument_is_declared_an_output_exactly_if_its_help_says_so(command):
    parser = ArgumentParser()
    import_module(f"farmetric.apps.cli.commands.{command}").add_arguments(parser)
    for action in parser._actions:
        if action.metavar == "FILE":
            writes = not {"write", "save"}.isdisjoint(action.help.split())
            assert (action.type is output_path) == writes, action.dest


@pytest.mark.parametrize(
    "line",
    [
        "select t.csv --target in.csv --columns in.csv",
        "select t.csv --target in.csv -o in.csv",
        "fit t.csv --target in.csv --columns ./in.csv",
        "fit t.csv --adapter --pairs in.csv --columns in.csv",
        "metric t.csv --triplets in.csv --columns in.csv",
        "evaluate m.farm t.csv --target in.csv -o in.csv",
        "report m.farm t.csv --target in -o in",
        "explain m.farm t.csv --reasons 2 --wording in.csv -o in.csv",
        "segments m.farm in.csv --summary in.csv",
        "add m.farm t.csv --target in -o in",
        "remove m.farm --ids in -o in",
    ],
)
def test_no_kind_of_input_is_overwritten(run, line):
    for name in "in", "in.csv":
        Path(name).write_text("kept")
    assert "also an input" in run(*line.split()).refusal(2)
    assert Path("in").read_text() == Path("in.csv").read_text() == "kept"


def test_a_part_of_a_folder_is_an_input_whatever_it_is_called(run, model, new):
    os.mkdir("parts")
    new.to_parquet("parts/00001")
    assert "also an input" in run("predict", model, "parts", "-o", "parts/00001").refusal(2)


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_descriptor_is_appended_to(run, model, csv, new, flags):
    Path("all.csv").write_text("earlier\n")
    with open("all.csv", "a") as appended:
        output = f"/dev/fd/{appended.fileno()}"
        assert run("predict", model, csv(new), "-o", output, *flags).code == 0
        appended.write("later\n")
    expected = run("predict", model, "table.csv", *flags).out
    assert Path("all.csv").read_text("utf-8") == f"earlier\n{expected}later\n"
    assert "not open" in run("predict", model, "table.csv", "-o", "/dev/fd/987").refusal()


def test_a_model_can_be_saved_to_a_descriptor(model):
    with open("copy.farm", "ab") as appended:
        farmetric.save(farmetric.load(model), f"/dev/fd/{appended.fileno()}")
    assert len(farmetric.load("copy.farm").row_ids_) == 90


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_new_files_are_as_open_as_the_table(fit, csv, train, mode):
    os.chmod(csv(train), mode)
    assert fit("table.csv", "--columns", "columns.csv").code == 0
    assert mode_of("m.farm") == mode_of("columns.csv") == mode


@pytest.mark.parametrize("private", ["own.farm", "table.csv"])
def test_the_most_private_input_decides(run, own, csv, new, private):
    csv(new)
    os.chmod(private, 0o600)
    for command, output in ("predict", "p.csv"), ("similar", "s.json"), ("report", "r.html"):
        assert run(command, own, "table.csv", "-o", output).code == 0
        assert mode_of(output) == 0o600


def test_a_private_folder_or_part_makes_the_output_private(run, own, new):
    os.mkdir("parts", 0o700)
    new.to_parquet("parts/0.parquet")
    run("predict", own, "parts", "-o", "folder.csv")
    os.chmod("parts", 0o755)
    run("predict", own, "parts", "-o", "open.csv")
    os.chmod("parts/0.parquet", 0o600)
    run("predict", own, "parts", "-o", "part.csv")
    assert list(map(mode_of, ["folder.csv", "open.csv", "part.csv"])) == [0o600, 0o644, 0o600]


@needs_root
def test_another_group_does_not_get_the_rights_of_the_sources_group(run, own, csv, new):
    os.chown(csv(new), -1, 1234)
    os.chmod("table.csv", 0o640)
    run("predict", own, "table.csv", "-o", "p.csv")
    assert mode_of("p.csv") == 0o600


def test_python_saves_rows_for_their_owner_alone(model, train):
    farmetric.save(farmetric.load(model), "rows.farm")
    metric = farmetric.FARM(random_state=0).fit(train[["height", "noise"]], train["species"])
    farmetric.save(metric, "no-rows.farm")
    assert (mode_of("rows.farm"), mode_of("no-rows.farm")) == (0o600, 0o644)


@needs_root
def test_a_replaced_file_keeps_its_mode_group_and_owner(own):
    os.chown(own, 4321, 1234)
    os.chmod(own, 0o660)
    os.utime(own, (0, 0))
    farmetric.save(farmetric.load(own), own)
    status = os.stat(own)
    assert (status.st_uid, status.st_gid, mode_of(own)) == (4321, 1234, 0o660)
    assert status.st_mtime > 0


def test_a_command_waits_for_the_lock(own, csv, new, monkeypatch):
    is_waiting = threading.Event()
    monkeypatch.setattr("farmetric.apps.cli.writing.say", lambda _: is_waiting.set())
    with ThreadPoolExecutor(1) as pool:
        with locked_partial_path("p.csv"):
            command = pool.submit(main, ["predict", own, csv(new), "-o", "p.csv"])
            assert is_waiting.wait(60)
            assert not Path("p.csv").exists()
        assert command.result() == 0
    assert len(pd.read_csv("p.csv")) == len(new)


def test_a_killed_writer_holds_no_lock_and_the_next_save_removes_its_file(own):
    program = (
        "import os; from farmetric._core.atomic import atomic_path\n"
        "with atomic_path('own.farm') as path: path.write_text('rows'); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", program], check=False)
    [leftover] = [path for path in Path().glob(".*") if path.stat().st_size]
    assert mode_of(leftover) == 0o600
    farmetric.save(farmetric.load(own), own)
    assert os.listdir() == [own]


def test_the_longest_name_can_be_written(run, own, csv, new):
    name = "n" * 251 + ".csv"
    assert run("predict", own, csv(new), "-o", name).code == 0
    assert len(pd.read_csv(name)) == len(new)


def test_add_reads_the_model_only_once_it_has_the_lock(own, fit, csv, train, new, monkeypatch):
    is_waiting = threading.Event()
    monkeypatch.setattr("farmetric.apps.cli.writing.say", lambda _: is_waiting.set())
    fit(csv(train[::2]))
    with ThreadPoolExecutor(1) as pool:
        with locked_partial_path(own):
            command = pool.submit(main, ["add", own, csv(new)])
            assert is_waiting.wait(60)
            farmetric.save(farmetric.load("m.farm"), own)
        assert command.result() == 0
    assert len(farmetric.load(own).row_ids_) == 45 + len(new)
