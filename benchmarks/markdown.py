"""Markdown for tables and error rates."""

from collections.abc import Iterable


def table(header: Iterable, rows: Iterable[Iterable]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def decimal(value: float | str, places: int = 3) -> str:
    """An error rate as the paper prints it, without the leading zero."""
    return f"{float(value):.{places}f}".removeprefix("0")
