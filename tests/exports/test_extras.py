import sys

import pytest

import farmetric
from tests import loans


def test_without_onnx_one_line_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"pip install 'farmetric\[onnx\]'$"):
        farmetric.export(loans.full("two"), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
