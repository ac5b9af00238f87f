"""Help, exit codes, outputs that must survive, pipes and signals."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import farmetric
from farmetric._core.errors import Option
from farmetric.apps.cli import parser
from farmetric.data.files import limits

pytestmark = pytest.mark.system
COMMAND = [sys.executable, "-m", "farmetric"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and devices")


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from farmetric.apps.cli import main, parser\n"
        "main(['--help']), main(['--version']), [main([c, '-h']) for c in parser.COMMANDS]\n"
        "print({'numba', 'numpy', 'pandas', 'sklearn', 'rich'} & set(sys.modules))"
    )
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert f"farmetric {farmetric.__version__}\n" in out
    assert out.endswith("set()\n")


@pytest.mark.parametrize("command", [[], *([name] for name in parser.COMMANDS)], ids=str)
def test_the_examples_in_the_help_parse(run, command):
    examples = run(*command, "--help").out.partition("examples:")[2].replace("\\\n", "")
    lines = re.findall("farmetric (.*)", examples)
    assert lines
    assert all(parser.parse(shlex.split(line)) for line in lines)


def test_every_flag_that_a_message_names_exists(run):
    helps = "".join(run(command, "--help").out for command in parser.COMMANDS) + run().out
    root = Path(farmetric.__file__).parent
    sources = [
        path.read_text("utf-8")
        for part in ("apps/cli", "data/files", "workflows")
        for path in (root / part).rglob("*.py")
    ]
    options = re.findall(r'Option\("(\w+)"', "".join(sources))
    sources += [f" {Option(name)} " for name in options]
    flag = r"(?<![-\w])--[a-z][a-z-]+"
    assert set(re.findall(flag, "".join(sources))) == set(re.findall(flag, helps))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predcit", "Did you mean predict?"),
        ("train.csv", "Start with one of metric, select,"),
        ("fit t.csv", "Missing --target"),
        ("predict m.farm", "Missing TABLE"),
        ("fit t.csv --target y --max-feature 3", "Did you mean --max-features?"),
        ("fit t.csv --target y --max-features 0", "not a whole number from 1"),
        ("fit t.csv --target y --seed 4294967296", "not a whole number from 0"),
        ("fit t.csv --target sepal length", "'length' is not an argument"),
        ("fit t.csv --target y -o -", "cannot go to standard output"),
        ("fit t.csv --target y -o test.csv", "such as model.farm"),
        ("fit t.csv --target y -o m --report ./m", "two outputs"),
        ("metric parts --target y --scheduler x --max-features 2", "does not go with --scheduler"),
        ("metric parts --target y --scheduler x --tune", "--tune does not go with --scheduler"),
        ("metric parts --target y --scheduler x --report r.html", "--report does not go with"),
        ("fit parts --target y --scheduler x --predictor", "is not an argument"),
    ],
)
def test_a_wrong_command_line_gets_one_line_and_code_2(run, line, cause):
    assert cause in run(*line.split()).refusal(2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit absent.csv --target y -o no/m.farm", "there is no folder no"),
        ("fit absent.csv --target y --report .", "it is a folder"),
        ("select absent.csv --target y -o small.xls", "Cannot write '.xls'"),
        ("fit absent.csv --target y -o m.farm", "absent.csv: There is no such file"),
    ],
)
def test_a_bad_output_is_refused_before_anything_is_read(run, line, cause):
    assert cause in run(*line.split()).refusal()


@posix
def test_no_input_is_overwritten(run, model, csv, new, monkeypatch):
    table, before = csv(new), model.read_bytes()
    Path("link.csv").symlink_to(table)
    os.link(table, "hard.csv")
    monkeypatch.setenv("HOME", os.getcwd())
    for output in table, "link.csv", "hard.csv", f"~/{table}", model:
        for command in "predict", "transform", "similar", "explain", "report":
            assert "also an input" in run(command, model, table, "-o", output).refusal(2)
    for command in "fit", "select":
        assert "also an input" in run(command, table, "--target", 1, "-o", table).refusal(2)
    assert "also an input" in run("predict", model, ".", "-o", "part.parquet").refusal(2)
    with open(table) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert "also an input" in run("predict", model, "-", "-o", table).refusal(2)
    assert (Path(table).read_text("utf-8"), model.read_bytes()) == (new.to_csv(index=False), before)


@pytest.mark.parametrize("output", ["out.csv", "out.json"])
def test_a_failure_far_into_a_file_leaves_the_output(run, model, csv, train, monkeypatch, output):
    monkeypatch.setattr(limits, "CHUNK_CHARACTERS", 600)
    train.loc[88, "height"] = float("inf")
    Path(output).write_text("old")
    assert "'height'" in run("predict", model, csv(train), "-o", output).refusal()
    assert Path(output).read_text() == "old"
    assert len(os.listdir()) == 2


@pytest.mark.parametrize(
    ("error", "code", "said"),
    [
        (KeyboardInterrupt, 130, "Stopped."),
        (MemoryError, 1, "out of memory"),
        (OSError(28, "No space left on device"), 1, "No space left"),
        (KeyError("x"), 70, "a bug in farmetric"),
    ],
)
def test_a_failed_report_leaves_the_old_model(fit, csv, train, monkeypatch, error, code, said):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("farmetric.apps.report.write_report", fail)
    Path("m.farm").write_text("old")
    result = fit(csv(train), "--report", "r.html")
    assert (result.code, result.out) == (code, "")
    assert said in result.err.splitlines()[-1]
    assert Path("m.farm").read_text() == "old"
    assert sorted(os.listdir()) == ["m.farm", "table.csv"]


@posix
def test_a_signal_that_python_drops_still_stops_the_command(run, monkeypatch):
    class Finaliser:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    class HalfBuilt:
        def __del__(self):
            raise AttributeError

    def work(*_):
        Finaliser()
        for _ in range(1000):
            time.sleep(0.01)

    monkeypatch.setattr("farmetric.apps.cli.commands.inspect.run", work)
    complaints = []
    monkeypatch.setattr(sys, "unraisablehook", complaints.append)
    before = signal.getsignal(signal.SIGTERM)
    result = run("inspect", "m.farm")
    assert (result.code, result.err) == (143, "Stopped.\n")
    assert signal.getsignal(signal.SIGTERM) == before
    HalfBuilt()
    assert not complaints


@posix
def test_standard_input_into_a_pipe_that_closes(model, train):
    unbuffered = os.environ | {"PYTHONUNBUFFERED": "1"}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "predict", model, "-"], env=unbuffered, **pipes) as process:
        process.stdin.write(train.loc[train.index.repeat(100)].to_csv(index=False).encode())
        process.stdin.close()
        assert process.stdout.readline().startswith(b"tag,prediction,")
        assert process.stdout.readline().startswith(b"T0-000,fir,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix
def test_ctrl_c_during_a_fit(csv, train):
    train.loc[0, "species"] = None
    table = csv(train.loc[train.index.repeat(20)])
    Path("m.farm").write_text("old")
    with subprocess.Popen(
        [*COMMAND, "fit", table, "--target", "species", "-o", "m.farm"],
        stderr=subprocess.PIPE,
        # Tests that run as a background job ignore Ctrl-C, and so would their child.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        assert b"with no label" in process.stderr.readline()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read().splitlines()[-1], process.wait()) == (b"Stopped.", 130)
    assert Path("m.farm").read_text() == "old"
    assert len(os.listdir()) == 2
