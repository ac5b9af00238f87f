"""Tidy column names, and find the column that a user means."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quote_list
from farmetric.data.tables.notes import Notes

# The name given to a column of row labels that has none, such as the index that pandas saves.
ROW_NAME = "row_name"


class UnknownColumnError(InputError):
    """This error says that no column has the ``name``."""

    name = ""

    @classmethod
    def among(cls, names: list[str], name: str) -> "UnknownColumnError":
        """Return the error, with the nearest of a table's names."""
        error = cls(f"There is no column {quote(name)}. {_suggestion(names, name)}.")
        error.name = name
        return error


def match_columns(names: Sequence[str], wanted: Iterable[str]) -> list[str]:
    """Find the distinct columns that the values of a repeated option name.

    A value is split at its commas, unless it names a column as it stands.
    """
    matched = []
    for text in wanted:
        try:
            matched.append(match_column(names, text))
        except ValueError:
            parts = [part.strip() for part in text.split(",")]
            matched += [match_column(names, part) for part in parts if part]
    return list(dict.fromkeys(matched))


def match_column(columns: Iterable[str], wanted: str | int) -> str:
    """Find the column that a name or a position stands for.

    Parameters
    ----------
    columns : iterable of str
        The table's column names.
    wanted : str or int
        A name, or a position counted from 1 (from the end if negative). Case, spaces and
        underscores may differ if only one column fits. A string of digits is a position unless a
        column has that name.

    Returns
    -------
    str
        The column's name.

    Raises
    ------
    ValueError
        If no column fits, or several do. The message lists the nearest names.

    Examples
    --------
    >>> match_column(["width", " species"], "Species")
    ' species'
    >>> match_column(["width", "species"], -1)
    'species'
    """
    names = list(columns)
    if isinstance(wanted, str):
        if wanted in names:
            return wanted
        fitting = [name for name in names if fold_name(name) == fold_name(wanted)]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            raise InputError(
                f"{quote(wanted)} fits {quote_list(fitting, 10)}. Give the exact name."
            )
        if not re.fullmatch(r"-?\d+", wanted):
            raise UnknownColumnError.among(names, wanted)
    position = int(wanted)
    if not 1 <= abs(position) <= len(names):
        raise InputError(
            f"There is no column {position}. Give a position from 1 to {len(names)}, "
            "or -1 for the last."
        )
    return names[position - 1 if position > 0 else position]


def _suggestion(names: list[str], wanted: str) -> str:
    """List the names that resemble or contain ``wanted``, or else the first of all the names."""
    name_by_key = {fold_name(name): name for name in names}
    keys = difflib.get_close_matches(fold_name(wanted), name_by_key, n=5)
    keys += [key for key in name_by_key if fold_name(wanted) in key and key not in keys]
    if not keys:
        return f"The columns: {quote_list(names, 10)}"
    return f"Near names: {quote_list([name_by_key[key] for key in keys], 10)}"


def fold_name(name: str) -> str:
    """Normalise a name for comparison, ignoring case, spaces, underscores and Unicode forms."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def tidy_names(names: Iterable[str], notes: Notes) -> list[str]:
    """Strip the names, number the blank ones and make them all distinct."""
    tidy = [
        " ".join(unicodedata.normalize("NFC", name).split()) or f"column_{position}"
        for position, name in enumerate(names, 1)
    ]
    taken = set(tidy)
    copies: dict[str, int] = {}
    for position, name in enumerate(tidy):
        if name not in copies:
            copies[name] = 1
            continue
        while tidy[position] in taken:
            copies[name] += 1
            tidy[position] = f"{name}_{copies[name]}"
        taken.add(tidy[position])
        notes.add_column("Renamed repeated columns to {columns}.", tidy[position])
    return tidy


def respell_as_in_training(names: list[str], training_names: Iterable[str]) -> list[str]:
    """Give columns the spelling that they had in training, wherever the match is one to one."""
    expected = set(training_names)
    absent = _group_by_folded_name(expected.difference(names))
    unexpected = _group_by_folded_name(set(names) - expected)
    new_spellings = {
        spellings[0]: absent[key][0]
        for key, spellings in unexpected.items()
        if len(spellings) == 1 and len(absent.get(key, ())) == 1
    }
    return [new_spellings.get(name, name) for name in names]


def _group_by_folded_name(names: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(fold_name(name), []).append(name)
    return groups


def are_numbered(names: list[str]) -> bool:
    """Tell whether these are the names that the reader gives a file with no header."""
    return bool(names) and all(name == f"column_{i}" for i, name in enumerate(names, 1))
