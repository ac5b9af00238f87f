"""The public interface as data, and what counts as breaking it.

``python -m tests.api`` records what has been added in ``tests/api.json``.
"""

import argparse
import inspect
import json
import re
import sys
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path

import farmetric
from farmetric.apps.cli.parser import COMMANDS

SNAPSHOT = Path(__file__).with_name("api.json")
REQUIRED = "required"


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


def _describe_object(thing):
    entry = {}
    for position, parameter in enumerate(parameters(thing), 1):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"position {position}"
        default = parameter.default
        entry[parameter.name] = f"{place}, " + (
            REQUIRED if default is parameter.empty else f"default {default!r}"
        )
    if inspect.isclass(thing):
        names = documented(thing, "Attributes")
        names += [field.name for field in fields(thing)] if is_dataclass(thing) else []
        entry |= {f".{name}": "attribute" for name in names if not name.startswith("_")}
        # A new abstract method would break every user's subclass.
        entry |= {f".{name}()": REQUIRED for name in getattr(thing, "__abstractmethods__", ())}
    return entry


def _describe_command(name):
    parser = argparse.ArgumentParser(add_help=False)
    import_module(f"farmetric.apps.cli.commands.{name}").add_arguments(parser)
    entry, position = {}, 0
    for action in parser._actions:
        need = REQUIRED if action.required else f"default {action.default!r}"
        for flag in action.option_strings:
            entry[flag] = f"{'switch' if action.nargs == 0 else 'option'}, {need}"
        if not action.option_strings:
            position += 1
            entry[action.metavar] = f"position {position}, {need}"
    return entry


def describe():
    found = {name: _describe_object(thing) for name, thing in public_objects().items()}
    return found | {f"farmetric {name}": _describe_command(name) for name in COMMANDS}


def breaks(promised, found):
    """The differences that could stop a working script, or change what it asks for."""
    faults = [f"{name} is gone" for name in promised if name not in found]
    for name in promised.keys() & found.keys():
        old, new = promised[name], found[name]
        for key in old.keys() | new.keys():
            if key not in new:
                faults.append(f"{name}: {key} is gone")
            elif key not in old:
                if new[key].endswith(REQUIRED):
                    faults.append(f"{name}: {key} is new and required")
            elif not _still_serves(old[key], new[key]):
                faults.append(f"{name}: {key} was ({old[key]}) and is ({new[key]})")
    return sorted(faults)


def _still_serves(old, new):
    (old_place, _, old_need), (new_place, _, new_need) = old.partition(", "), new.partition(", ")
    return old_place in (new_place, "keyword") and old_need in (new_need, REQUIRED)


if __name__ == "__main__":
    current = describe()
    if SNAPSHOT.exists() and (broken := breaks(json.loads(SNAPSHOT.read_text()), current)):
        sys.exit("\n".join(["Nothing was recorded, since these break a promise:", *broken]))
    SNAPSHOT.write_text(json.dumps(current, indent=1, sort_keys=True) + "\n")
