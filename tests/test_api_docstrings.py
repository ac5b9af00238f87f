"""Every public object has a numpydoc docstring, and the examples in docstrings are true."""

import doctest
import inspect
import re
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path

import pytest

import farmetric
from tests.storage import samples


def public_objects():
    """Every public function, class and method of ours, by its dotted name."""
    found = {name: getattr(farmetric, name) for name in farmetric.__all__}
    found |= {f"plots.{name}": getattr(farmetric.plots, name) for name in farmetric.plots.__all__}
    for name, owner in list(found.items()):
        for key, method in inspect.getmembers(owner, inspect.isfunction):
            if inspect.isclass(owner) and key[0] != "_" and _is_ours(owner, key):
                found[f"{name}.{key}"] = method
    return found


def _is_ours(owner, key):
    """What scikit-learn adds to an estimator changes with its version."""
    home = next(kind for kind in owner.__mro__ if key in vars(kind))
    return home.__module__.startswith("farmetric") and not re.fullmatch(r"set_\w+_request", key)


def documented(thing, section):
    """The names that a section of a numpydoc docstring lists."""
    pattern = rf"^{section}\n-+\n(.*?)(?=^[^\n]+\n---|\Z)"
    body = re.search(pattern, inspect.getdoc(thing) or "", re.DOTALL | re.MULTILINE)
    heads = re.findall(r"^\w+(?:, \w+)*", body[1] if body else "", re.MULTILINE)
    return [name for head in heads for name in head.split(", ")]


def parameters(thing):
    """What a user passes. Results are made by the library, and a warning takes any arguments."""
    if inspect.isclass(thing) and (is_result(thing) or issubclass(thing, Warning)):
        return []
    return [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]


def is_result(thing):
    return is_dataclass(thing) and not issubclass(thing, farmetric.Loss | farmetric.Penalty)


PUBLIC = public_objects()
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
    assert documented(thing, "Parameters") == [p.name for p in parameters(thing)]
    if inspect.isfunction(thing) and inspect.signature(thing).return_annotation is not None:
        assert documented(thing, "Returns")


@pytest.mark.parametrize("name", ["farm", "farm_cv", "classifier", "regressor", "selector"])
def test_a_fit_sets_the_documented_attributes_and_no_others(name):
    model = samples.fit(name)
    attributes = set(documented(type(model), "Attributes"))
    present = {key for key in dir(model) if re.fullmatch(r"[a-z]\w*_", key)}
    # An array has no column names to remember.
    assert present | {"feature_names_in_"} == attributes


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(module):
    results = doctest.testmod(import_module(module), verbose=False)
    assert results.attempted
    assert not results.failed
