"""Show the progress of a fit as a bar on standard error, or pass it to a listener."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar

# It moves the progress on, and takes an optional short ``status`` and number of ``steps``.
Advance = Callable[..., None]

# If this is set, no bar is shown. It is called with each status, and the share of the fit that was
# completed since its last call.
progress_listener: ContextVar[Callable[[str, float], None] | None] = ContextVar(
    "watcher", default=None
)


def progress(verbose: bool | str, title: str, total: int | None) -> AbstractContextManager[Advance]:
    """Return a context that gives an `Advance`, for work of ``total`` steps if that is known."""
    listener = progress_listener.get()
    if listener is not None and total:
        return _report_to(listener, total)
    if not verbose:
        return nullcontext(lambda status="", steps=1: None)
    return _show_bar(title, total, is_automatic=verbose == "auto")


@contextmanager
def _report_to(listener: Callable[[str, float], None], total: int) -> Iterator[Advance]:
    shares: list[float] = []

    def advance(status: str = "", steps: float = 1) -> None:
        share = steps / total
        shares.append(share)
        listener(status, share)

    yield advance
    listener("finishing", 1 - sum(shares))


@contextmanager
def _show_bar(
    title: str, total: int | None, is_automatic: bool, *, delay_seconds: float = 2.0
) -> Iterator[Advance]:
    """Draw a bar. An automatic one appears after ``delay_seconds``, and is erased at the end."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    bar = Progress(
        TextColumn(title),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
        console=console,
        redirect_stdout=False,
        transient=is_automatic,
    )
    task = bar.add_task("", total=total)
    show_at = time.monotonic() + (delay_seconds if is_automatic else 0)
    # A log file gains nothing from a bar that nobody asked for.
    is_waiting_to_show = console.is_terminal or console.is_jupyter or not is_automatic
    with ExitStack() as exit_stack:

        def advance(status: str = "", steps: float = 1) -> None:
            nonlocal is_waiting_to_show
            bar.update(task, advance=steps, description=status)
            if is_waiting_to_show and time.monotonic() >= show_at:
                is_waiting_to_show = False
                exit_stack.enter_context(bar)

        advance(steps=0)
        yield advance
        bar.update(task, total=1, completed=1)
