"""A progress bar on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

# With ``verbose="auto"``, a fit shows its bar once it has run for so many seconds.
_PATIENCE = 2.0
# In place of any bar, this is told each status and the share of a fit that it adds.
watcher: ContextVar[Callable[[str, float], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def progress(verbose: bool | str, title: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Yield a function that advances the bar by one step, optionally with a short status."""
    if (tell := watcher.get()) is not None and total:
        shares: list[float] = []

        def report(status: str = "", steps: float = 1) -> None:
            shares.append(share := steps / total)
            tell(status, share)

        yield report
        tell("finishing", 1 - sum(shares))
        return
    if not verbose:
        yield lambda status="", steps=1: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console, automatic = Console(stderr=True), verbose == "auto"
    columns = TextColumn(title), BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=console, redirect_stdout=False, transient=automatic)
    task, due = bar.add_task("", total=total), time.monotonic() + _PATIENCE * automatic
    # A log file gains nothing from a bar that nobody asked for.
    pending = console.is_terminal or console.is_jupyter or not automatic
    with ExitStack() as shown:

        def advance(status: str = "", steps: float = 1) -> None:
            nonlocal pending
            bar.update(task, advance=steps, description=status)
            if pending and time.monotonic() >= due:
                pending = False
                shown.enter_context(bar)

        advance(steps=0)
        yield advance
        bar.update(task, total=1, completed=1)
