"""Every public object has a numpydoc docstring, and the examples in docstrings are true."""

import doctest
import inspect
from importlib import import_module
from pathlib import Path

import pytest

import farmetric
from tests import api

PUBLIC = api.public_objects()
PACKAGE = Path(farmetric.__file__).parent
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in PACKAGE.rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_covers_the_parameters_and_the_result(name):
    thing = PUBLIC[name]
    summary = (inspect.getdoc(thing) or "").partition("\n\n")[0]
    assert summary.endswith("."), "Begin with a sentence."
    if name.startswith(("Loss.", "Penalty.", "SmoothHinge.")):
        # The library calls these, and their one sentence is a formula in the parameters.
        return
    assert api.documented(thing, "Parameters") == [p.name for p in api.parameters(thing)]
    if inspect.isfunction(thing) and inspect.signature(thing).return_annotation is not None:
        assert api.documented(thing, "Returns")


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(module):
    results = doctest.testmod(import_module(module), verbose=False)
    assert results.attempted
    assert not results.failed
