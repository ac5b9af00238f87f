"""What Windows does differently, with mocks in its place."""

import builtins
import errno
import io
import os
import sys
from pathlib import Path

import pytest

from farmetric.apps.cli import main


@pytest.mark.parametrize("is_legacy", [False, True])
def test_only_a_console_that_obeys_escape_codes_gets_them(run, model, monkeypatch, is_legacy):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr("rich.console.detect_legacy_windows", lambda: is_legacy)
    result = run("inspect", model, terminal=True)
    assert "Kept 2 of" in result.out
    assert ("\x1b" in result.out) != is_legacy


class ClosedPipe(io.RawIOBase):
    def writable(self):
        return True

    def write(self, _):
        raise OSError(errno.EINVAL, "Invalid argument")


@pytest.mark.parametrize("flags", [[], ["--json"]])
@pytest.mark.parametrize("command", ["inspect", "predict"])
def test_a_closed_pipe_reported_as_einval_is_quiet(
    model, csv, new, capsys, monkeypatch, command, flags
):
    table = [csv(new)] if command == "predict" else []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(ClosedPipe(), "utf-8", write_through=True))
        assert main([command, str(model), *table, *flags]) == 141
    assert capsys.readouterr().err == ""


def test_einval_from_a_disk_is_an_error(run, model, csv, new, monkeypatch):
    monkeypatch.setattr(os, "fsync", ClosedPipe().write)
    assert "Invalid argument" in run("predict", model, csv(new), "-o", "out.csv").refusal()


def test_an_output_that_is_open_in_excel_is_told_before_the_work(run, monkeypatch):
    def locked(path, mode="r", *more, real=open, **options):
        if str(path).endswith("out.xlsx") and mode != "rb":
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return real(path, mode, *more, **options)

    Path("out.xlsx").write_text("old")
    monkeypatch.setattr(builtins, "open", locked)
    line = run("predict", "absent.farm", "absent.csv", "-o", "out.xlsx").refusal()
    assert "Cannot write out.xlsx: it is open in another program" in line


def test_an_output_that_is_opened_meanwhile_is_told_by_its_own_name(
    run, model, csv, new, monkeypatch
):
    def locked(source, _):
        raise PermissionError(errno.EACCES, "Access is denied", str(source))

    monkeypatch.setattr(os, "replace", locked)
    line = run("predict", model, csv(new), "-o", "out.csv").refusal()
    assert "Cannot write out.csv: it is open in another program" in line
    assert os.listdir() == ["table.csv"]
