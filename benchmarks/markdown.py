"""Markdown for tables, error rates and targets."""

from collections.abc import Iterable


def table(header: Iterable, rows: Iterable[Iterable]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def decimal(value: float | str, places: int = 3) -> str:
    """An error rate as the paper prints it, without the leading zero."""
    return f"{float(value):.{places}f}".removeprefix("0")


def target(what: str, goal: str, measured: str, met: bool) -> list[str]:
    """A row of the table of targets."""
    return [what, goal, measured, "yes" if met else "**no**"]
