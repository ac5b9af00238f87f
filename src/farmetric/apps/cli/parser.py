"""Parse the words of a command line into options, and build a job from those.

A module in ``commands`` has ``add_arguments`` and ``run``. Its docstring is its help: a line for
the list of commands, a description, and examples.
"""

import difflib
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from importlib import import_module
from typing import Any, NoReturn, TypeVar

from farmetric import __version__
from farmetric._core.errors import UsageError
from farmetric.apps.cli.paths import declared_paths
from farmetric.workflows.job import refuse_beside

Specification = TypeVar("Specification")

COMMANDS = (
    *("metric", "fit", "predict", "evaluate", "select", "similar"),
    *("explain", "counterfactuals", "suspects", "segments", "explore", "transform"),
    *("add", "remove", "inspect", "report", "export", "serve"),
)
_OVERVIEW = """\
usage: farmetric COMMAND [options]

Learn which columns of a table matter, predict a label, and see why.

commands:
{commands}

options:
  -h, --help  show this help; after a command, that command's
  --version   show the version

examples:
  farmetric explore table.csv
  farmetric metric genes.csv --target tumour --report report.html
  farmetric fit train.csv --target species -o model.farm --report report.html
  farmetric predict model.farm new.csv -o predictions.csv
  farmetric explain model.farm new.csv --row 3"""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = message.replace("the following arguments are required:", "missing")
        raise UsageError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def parse(arguments: Sequence[str]) -> Namespace | None:
    """Return the options, or None if help was all to give.

    Among them are ``run``, the function to call, and the ``paths`` that it reads and writes.
    """
    name, *rest = arguments or ["--help"]
    if name == "--version":
        print(f"farmetric {__version__}")
        return None
    modules = {key: import_module(f"farmetric.apps.cli.commands.{key}") for key in COMMANDS}
    helps = {key: module.__doc__ or "\n" for key, module in modules.items()}
    if name in ("-h", "--help"):
        lines = [f"  {key:<17}{text.splitlines()[0]}" for key, text in helps.items()]
        print(_OVERVIEW.format(commands="\n".join(lines)))
        return None
    if name not in modules:
        hint = _nearest(name, COMMANDS) or f" Start with one of {', '.join(COMMANDS)}."
        raise UsageError(f"There is no command {name!r}.{hint}")

    description, heading, examples = helps[name].partition("examples:")
    parser = _Parser(
        prog=f"farmetric {name}",
        usage=f"%(prog)s {modules[name].USAGE} [options]",
        description=description,
        epilog=heading + examples,
        formatter_class=partial(RawDescriptionHelpFormatter, max_help_position=26),
        # An abbreviation in someone's script would break when a flag is added.
        allow_abbrev=False,
    )
    modules[name].add_arguments(parser)
    if "-h" in rest or "--help" in rest:
        parser.print_help()
        return None
    options, unknown = parser.parse_known_intermixed_args(rest, Namespace(run=modules[name].run))
    if unknown:
        word = next((word for word in unknown if word.startswith("--")), unknown[0])
        flags = [flag for flag in parser.format_help().split() if flag.startswith("--")]
        hint = _nearest(word.partition("=")[0], [flag.rstrip(",.;") for flag in flags])
        hint = hint or f" See `{parser.prog} --help`."
        raise UsageError(f"{word!r} is not an argument of `{parser.prog}`.{hint}")
    if getattr(options, "edits_model", False) and options.output is None:
        options.output = options.model
    options.paths = declared_paths(parser, vars(options))
    if options.paths.writes_folder:
        local_only = ("bom", "json", "query", "row", "top")
        refuse_beside("scheduler", **{name: getattr(options, name, None) for name in local_only})
    return options


def build(kind: type[Specification], options: Namespace, **overrides: Any) -> Specification:
    """Build a job or another dataclass, giving each field the option of the same name.

    A field that is a dataclass itself is built likewise. A field whose option the command lacks, or
    that the user left out, keeps its default.
    """
    assert is_dataclass(kind)
    values = dict(overrides)
    for field in fields(kind):
        if field.name in overrides:
            continue
        if isinstance(field.type, type) and is_dataclass(field.type):
            values[field.name] = build(field.type, options)
        elif getattr(options, field.name, None) is not None:
            values[field.name] = getattr(options, field.name)
    return kind(**values)


def _nearest(word: str, choices: Sequence[str]) -> str:
    near = difflib.get_close_matches(word, set(choices) - {word}, n=1, cutoff=0.7)
    return f" Did you mean {near[0]}?" if near else ""
