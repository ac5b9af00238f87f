"""Column names: tidying them, and finding the one that a user means."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from farmetric._core.errors import InputError
from farmetric._core.wording import quote, quoted
from farmetric.data.tables.notes import Notes

ROW_NAME = "row_name"


def match_columns(names: Sequence[str], wanted: Iterable[str]) -> list[str]:
    """The columns that a repeated option names. Commas part names, unless a column has them."""
    found = []
    for text in wanted:
        try:
            found.append(match_column(names, text))
        except ValueError:
            found += [match_column(names, part.strip()) for part in text.split(",") if part.strip()]
    return list(dict.fromkeys(found))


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
        fitting = [name for name in names if fold(name) == fold(wanted)]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            raise InputError(f"{quote(wanted)} fits {quoted(fitting, 10)}. Give the exact name.")
        if not re.fullmatch(r"-?\d+", wanted):
            folded = {fold(name): name for name in names}
            keys = difflib.get_close_matches(fold(wanted), folded, n=5)
            keys += [key for key in folded if fold(wanted) in key and key not in keys]
            near = [folded[key] for key in keys]
            hint = f"{'Near names' if near else 'The columns'}: {quoted(near or names, 10)}"
            raise InputError(f"There is no column {quote(wanted)}. {hint}.")
    position = int(wanted)
    if not 1 <= abs(position) <= len(names):
        raise InputError(
            f"There is no column {position}. Give a position from 1 to {len(names)}, "
            "or -1 for the last."
        )
    return names[position - 1 if position > 0 else position]


def fold(name: str) -> str:
    """Reduce a name to what stays the same when people retype it."""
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
        notes.about("Renamed repeated columns to {columns}.", tidy[position])
    return tidy


def respell(names: list[str], known: Iterable[str]) -> list[str]:
    """Give columns the spelling that they had in training, where only one fits."""
    known = set(known)
    absent: dict[str, list[str]] = {}
    strangers: dict[str, list[str]] = {}
    for name in known.difference(names):
        absent.setdefault(fold(name), []).append(name)
    for name in set(names) - known:
        strangers.setdefault(fold(name), []).append(name)
    spelling = {
        found[0]: absent[key][0]
        for key, found in strangers.items()
        if len(found) == len(absent.get(key, ())) == 1
    }
    return [spelling.get(name, name) for name in names]
