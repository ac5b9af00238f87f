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
from itertools import chain
from types import ModuleType
from typing import Any, NoReturn, TypeVar

from farmetric import __version__
from farmetric._core.errors import UsageError
from farmetric.apps.cli.paths import declared_paths
from farmetric.workflows.job import refuse_beside

Specification = TypeVar("Specification")

# The overview and the command reference list the commands in this order.
COMMANDS_BY_JOB = {
    "learn a metric": ("metric", "select", "inspect"),
    "predict and explain": (
        *("fit", "predict", "evaluate", "explain", "counterfactuals", "suspects", "segments"),
        *("report", "explore"),
    ),
    "search and link": ("similar", "transform", "link"),
    "deploy": ("export", "serve", "add", "remove"),
}
COMMANDS = tuple(chain.from_iterable(COMMANDS_BY_JOB.values()))
_OVERVIEW = """\
usage: farmetric COMMAND [options]

Learn a distance between the rows of a table, and use it to select columns,
predict, explain, search and link records.

{commands}

options:
  -h, --help  show this help; after a command, that command's
  --version   show the version

examples:
  farmetric explore table.csv
  farmetric metric genes.csv --transpose --target samples.csv --report genes.html
  farmetric fit train.csv --target species -o model.farm --report report.html
  farmetric predict model.farm new.csv -o predictions.csv
  farmetric explain model.farm new.csv --row 3
  farmetric link customers.csv orders.xlsx -o matches.xlsx"""


class _Parser(ArgumentParser):
    """This parser raises a `UsageError` of one line, where argparse would print and exit."""

    def error(self, message: str) -> NoReturn:
        message = message.replace("the following arguments are required:", "missing")
        raise UsageError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def parse(arguments: Sequence[str]) -> Namespace | None:
    """Return the options, or print the help or the version and return None.

    Among the options are ``run``, the function to call, and the ``paths`` that it reads and writes.
    """
    name, *words = arguments or ["--help"]
    if name == "--version":
        print(f"farmetric {__version__}")
        return None
    if name in ("-h", "--help"):
        print(overview())
        return None
    if name not in COMMANDS:
        hint = _suggestion(name, COMMANDS) or f" Start with one of {', '.join(COMMANDS)}."
        raise UsageError(f"There is no command {name!r}.{hint}")

    parser = command_parser(name)
    if "-h" in words or "--help" in words:
        parser.print_help()
        return None
    options, unknown_words = parser.parse_known_intermixed_args(
        words, Namespace(run=_command_module(name).run)
    )
    if unknown_words:
        raise _unknown_argument_error(parser, unknown_words)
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


def _command_module(name: str) -> ModuleType:
    return import_module(f"farmetric.apps.cli.commands.{name}")


def _help_text(command: ModuleType) -> str:
    """Return a command's docstring, or an empty line if ``python -OO`` has removed it."""
    return command.__doc__ or "\n"


def overview() -> str:
    """Return the help of the whole program, with the first line of each command's help."""
    sections = []
    for job, names in COMMANDS_BY_JOB.items():
        lines = [f"{job}:"]
        for name in names:
            first_line = _help_text(_command_module(name)).splitlines()[0]
            lines.append(f"  {name:<17}{first_line}")
        sections.append("\n".join(lines))
    return _OVERVIEW.format(commands="\n\n".join(sections))


def command_parser(name: str) -> ArgumentParser:
    """Return the parser of one command, whose help has the examples after the options."""
    command = _command_module(name)
    description, heading, examples = _help_text(command).partition("examples:")
    parser = _Parser(
        prog=f"farmetric {name}",
        usage=f"%(prog)s {command.USAGE} [options]",
        description=description,
        epilog=heading + examples,
        formatter_class=partial(RawDescriptionHelpFormatter, max_help_position=26),
        # An abbreviation in someone's script would break when a flag is added.
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    return parser


def _unknown_argument_error(parser: ArgumentParser, unknown_words: list[str]) -> UsageError:
    """Return the error for the first unknown flag, or without one for the first unknown word."""
    unknown = next((word for word in unknown_words if word.startswith("--")), unknown_words[0])
    flags = [word.rstrip(",.;") for word in parser.format_help().split() if word.startswith("--")]
    unknown_flag, _, _ = unknown.partition("=")
    hint = _suggestion(unknown_flag, flags) or f" See `{parser.prog} --help`."
    return UsageError(f"{unknown!r} is not an argument of `{parser.prog}`.{hint}")


def _suggestion(word: str, choices: Sequence[str]) -> str:
    """Return " Did you mean ...?" if a choice is spelled much like the word, or else nothing."""
    matches = difflib.get_close_matches(word, set(choices) - {word}, n=1, cutoff=0.7)
    return f" Did you mean {matches[0]}?" if matches else ""
