"""A compact model as one SELECT, in the SQL that DuckDB and SQLite have in common."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from farmetric.errors import InputError
from farmetric.exports.cells import EPOCH_DAYS, forests_of, lookup, splits, used_features
from farmetric.model.compact import Compact
from farmetric.model.features import Feature
from farmetric.model.forest import Forest
from farmetric.model.targets import Classes
from farmetric.tables.reader import Column
from farmetric.tables.written.text import MISSING_WORDS
from farmetric.wording import free_name, quote, quoted

# By name, the expressions of one level of the query.
Level = dict[str, str]

# SQLite would otherwise paste a subquery's expression into each of the splits that read it.
_FENCE = "LIMIT 1000000000000000 OFFSET 0"
# Terms in a pair of brackets, since either engine limits the depth of an expression to 1,000.
_TERMS = 40


def as_sql(model: Compact, source: str, id_name: str | None) -> str:
    encoding, features, used = model.columns.encoding, model.student.features, used_features(model)
    _check_distinct([*encoding.names, *filter(None, [id_name])])
    columns = {features[i].column: encoding.reader.columns[features[i].column] for i in used}
    # With the table's alias, SQLite cannot take a column that is absent for a text.
    given = {i: f"t.{identifier(encoding.names[i])}" for i in columns}
    levels = [{f"c{i}": _cell(given[i], column) for i, column in columns.items()}]
    if dates := [f"c{i}" for i, column in columns.items() if column.kind == "date"]:
        for step in _date_parts, _seconds:
            levels.append({f"c{i}": f"c{i}" for i in columns})
            levels[-1] |= {key: text for name in dates for key, text in step(name).items()}
    levels.append({f"f{i}": _feature(features[i], columns[features[i].column]) for i in used})
    levels.append({f"s{i}": _sum(forest, features) for i, forest in enumerate(forests_of(model))})
    *steps, answers = _answers(model)
    name = free_name("row" if id_name is None else id_name, answers)
    _check_distinct([name, *answers])
    own = "ROW_NUMBER() OVER ()" if id_name is None else f"t.{identifier(id_name)}"
    for level in *levels, *steps:
        source, own = f"(\n{_select({'id': own} | level, source)}\n{_FENCE})", "id"
    named = {identifier(key): text for key, text in ({name: "t.id"} | answers).items()}
    return _select(named, source) + ";\n"


def identifier(name: str) -> str:
    if not name:
        raise InputError("SQL cannot name a table or a column by the empty text. Rename it.")
    return _quoted(name, '"')


def _quoted(text: str, mark: str = "'") -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold {quote(text)}, which has a NUL character.")
    return mark + text.replace(mark, 2 * mark) + mark


def _check_distinct(names: list[str]) -> None:
    counts = Counter(name.lower() for name in names)
    if alike := [name for name in names if counts[name.lower()] > 1]:
        raise InputError(f"SQL cannot tell {quoted(alike)} apart, since it ignores case in names.")


def _select(level: Level, source: str) -> str:
    return (
        "SELECT\n"
        + ",\n".join(f"{x} AS {name}" for name, x in level.items())
        + f"\nFROM {source} AS t"
    )


def _number(value: float, digits: int = 17) -> str:
    """With an exponent, or DuckDB would take it for a DECIMAL."""
    if np.isnan(value):
        return "NULL"
    text = repr(float(f"{value:.{digits}g}"))
    return text if "e" in text else f"{text}e0"


def _label(label: Any) -> str:
    if isinstance(label, bool | int):
        return str(label).upper()
    return _number(label) if isinstance(label, float) else _quoted(str(label))


def _cases(text: str, texts: list[str], numbers: Any, missing: float, other: float) -> str:
    groups = defaultdict(list)
    for each, number in zip(texts, numbers, strict=True):
        groups[_number(number)].append(_quoted(each))
    whens = (f"WHEN {text} IN ({', '.join(x)}) THEN {number}" for number, x in groups.items())
    head = f"CASE WHEN {text} IS NULL THEN {_number(missing)} "
    return head + " ".join(whens) + f" ELSE {_number(other)} END"


def _cell(given: str, column: Column) -> str:
    """A number, or for an unordered category and a date their text."""
    text = f"TRIM(CAST({given} AS TEXT))"
    if column.one_hot is not None:
        return text
    if column.kind in ("category", "boolean"):
        return _cases(text, *lookup(column)[:2], np.nan, np.nan)
    # SQLite would cast any word to 0, and DuckDB keeps NaN apart from NULL.
    blanks = ", ".join(map(_quoted, ["", *sorted(MISSING_WORDS)]))
    value = text if column.kind == "date" else f"CAST({given} AS DOUBLE)"
    return f"CASE WHEN LOWER({text}) IN ({blanks}) THEN NULL ELSE {value} END"


def _date_parts(name: str) -> Level:
    """Of ISO text: the years and months since a March, and the seconds since the month began."""

    def digits(start: int, count: int = 2, text: str = name) -> str:
        return f"CAST(NULLIF(SUBSTR({text}, {start}, {count}), '') AS BIGINT)"

    def clock(start: int, text: str = name) -> str:
        return f"COALESCE({digits(start, 2, text)}, 0)"

    # What follows the seconds and their fraction is Z or an offset, such as +02 or -03:30.
    zone = f"LTRIM(SUBSTR({name}, 17), ':.0123456789')"
    sign = f"CASE SUBSTR({zone}, 1, 1) WHEN '+' THEN 1 WHEN '-' THEN -1 ELSE 0 END"
    offset = f"{sign} * (3600 * {clock(2, zone)} + 60 * {clock(5, zone)})"
    seconds = f"CASE SUBSTR({name}, 17, 1) WHEN ':' THEN {clock(18)} ELSE 0 END"
    return {
        f"{name}y": f"{digits(1, 4)} - CASE WHEN {digits(6)} < 3 THEN 1 ELSE 0 END",
        f"{name}m": f"({digits(6)} + 9) % 12",
        name: f"86400 * {digits(9)} + 3600 * {clock(12)} + 60 * {clock(15)} + {seconds} - {offset}",
    }


def _seconds(name: str) -> Level:
    def whole(top: str, bottom: int) -> str:
        # One engine divides integers with a remainder, and the other without.
        return f"CAST(({top} - {top} % {bottom}) / {bottom} AS BIGINT)"

    years, months = f"{name}y", whole(f"(153 * {name}m + 2)", 5)
    leaps = f"{whole(years, 4)} - {whole(years, 100)} + {whole(years, 400)}"
    return {name: f"86400 * (365 * {years} + {leaps} + {months} - {EPOCH_DAYS}) + {name}"}


def _feature(feature: Feature, column: Column) -> str:
    cell, fill = f"c{feature.column}", _number(feature.fill)
    if feature.form == "level":
        texts, numbers, other = lookup(column)
        cells = np.tile(np.r_[numbers, np.nan, other][:, None], feature.column + 1)
        *ranks, missing, unseen = feature.amounts(cells, {})
        return _cases(cell, texts, ranks, missing, unseen)
    if feature.form == "phase":
        return f"COALESCE(({cell} % {feature.size} + {feature.size}) % {feature.size}, {fill})"
    tests = [f"{cell} IS NULL"]
    tests += [f"{cell} IN ({_number(x)}, {_number(float(np.float32(x)))})" for x in feature.codes]
    if feature.form == "value":
        return f"CASE WHEN {' OR '.join(tests)} THEN {fill} ELSE {cell} END"
    return "CASE " + " ".join(f"WHEN {x} THEN {i}" for i, x in enumerate(tests, 1)) + " ELSE 0 END"


def _sum(forest: Forest, features: tuple[Feature, ...]) -> str:
    is_split, edges = splits(forest, features)

    def whens(node: int) -> str:
        """The right-hand side goes on in the same CASE."""
        if not is_split[node]:
            return f"ELSE {tree(node)}"
        left, right = forest.children[2 * node : 2 * node + 2]
        test = f"f{forest.features[node]}<={_number(edges[node])}"
        return f"WHEN {test} THEN {tree(left)} {whens(right)}"

    def tree(node: int) -> str:
        return f"CASE {whens(node)} END" if is_split[node] else _number(forest.values[node], 13)

    trees = list(map(tree, forest.roots))
    groups = ("\n+ ".join(trees[at : at + _TERMS]) for at in range(0, len(trees), _TERMS))
    return "\n+ ".join(f"({group})" for group in groups)


def _within(value: str, limits: Any) -> str:
    low, high = map(_number, limits)
    return (
        f"CASE WHEN {value} < {low} THEN {low} WHEN {value} > {high} THEN {high} ELSE {value} END"
    )


def _answers(model: Compact) -> list[Level]:
    """From the forests' sums to the columns of `farmetric predict`."""
    target, limits = model.target, model.student.limits
    if not isinstance(target, Classes):
        assert model.ranges is not None
        ends = (_within(f"e {side}", model.ranges.limits) for side in ("- below", "+ above"))
        return [
            {"e": _within("s0", limits), "below": "EXP(s1)", "above": "EXP(s2)"},
            dict(zip(["prediction", "lower", "upper"], ["e", *ends], strict=True)),
        ]
    labels, each = target.labels.tolist(), [f"t.p{i}" for i in range(len(target.labels))]
    if limits is None:
        damping = _number(model.student.damping)
        odds = {f"p{i}": f"EXP(s{i} - {damping} * LN(1 + EXP(s{i})))" for i in range(len(labels))}
    else:
        odds = {"p0": f"1 - {_within('s0', limits)}", "p1": _within("s0", limits)}
    leads = (" AND ".join(f"{p} >= {x}" for x in each[i + 1 :]) for i, p in enumerate(each[:-1]))
    whens = " ".join(f"WHEN {x} THEN {_label(y)}" for x, y in zip(leads, labels, strict=False))
    shares = {
        f"probability_{x}": f"{p} / ({' + '.join(each)})"
        for x, p in zip(target.labels, each, strict=True)
    }
    return [odds, {"prediction": f"CASE {whens} ELSE {_label(labels[-1])} END"} | shares]
