"""Progress reports: silent by default, on stderr on request."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Takes progress reports and shows none."""

    @contextmanager
    def task(self, label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
        """A piece of work of `total` steps. Call what this yields after each step."""
        yield lambda: None


class ShownProgress(Progress):
    """Bars on a terminal. Elsewhere, such as in a log, one line for each finished task."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=not (self._console.is_terminal or self._console.is_jupyter),
        )

    @contextmanager
    def task(self, label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
        depth = len(self._bars.tasks)
        started = time.perf_counter()
        if depth == 0:
            self._bars.start()
        task = self._bars.add_task("  " * depth + label, total=total)
        try:
            yield lambda: self._bars.advance(task)
        finally:
            self._bars.remove_task(task)
            if depth == 0 and not self._bars.disable:
                self._bars.stop()
        if depth == 0:
            self._console.print(f"{label}: {time.perf_counter() - started:.2f} s")


def progress_for(verbose: "bool | Progress") -> Progress:
    return verbose if isinstance(verbose, Progress) else ShownProgress() if verbose else Progress()
