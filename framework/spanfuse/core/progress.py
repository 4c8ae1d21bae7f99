"""Progress reports on stderr: on request, or by default once someone has waited for a while."""

import multiprocessing
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import count
from typing import ClassVar

from spanfuse.errors import printable

# Seconds before a line appears unasked, and the least and the most between its updates.
_PATIENCE, _PAUSE, _TICK = 5.0, 0.2, 1.0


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


class LateProgress(Progress):
    """One line on stderr, which appears once the work has taken five seconds and is wiped at its end."""

    running: ClassVar["LateProgress | None"] = None
    """The one that has a task, which calls inside that task join. Only the main thread has any."""

    def __init__(self) -> None:
        self._steps: list[str] = []
        self._started, self._drawn, self._width = time.monotonic(), 0.0, 0
        self._lock = threading.Lock()

    @contextmanager
    def task(self, label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
        depth, done = len(self._steps), count(1)

        def advance() -> None:
            self._steps[depth] = f"{label} {next(done)}/{total}" if total else label
            self._draw()

        with nullcontext() if depth else self._ticking():
            self._steps.append(f"{label} 0/{total}" if total else label)
            try:
                self._draw()
                yield advance
            finally:
                del self._steps[depth:]

    @contextmanager
    def _ticking(self) -> Iterator[None]:
        """Draw from a thread too, so that the seconds go on during one long step."""
        has_ended = threading.Event()

        def tick() -> None:
            while not has_ended.wait(_TICK):
                self._draw()

        outer, LateProgress.running = LateProgress.running, self
        (thread := threading.Thread(target=tick, daemon=True)).start()
        try:
            yield
        finally:
            LateProgress.running = outer
            has_ended.set()
            thread.join()
            if self._width:
                self._write("")

    def _draw(self) -> None:
        with self._lock:
            if (now := time.monotonic()) >= max(self._started + _PATIENCE, self._drawn + _PAUSE):
                line = printable(f"{now - self._started:.0f} s: {', '.join(self._steps)}")
                self._drawn = now
                self._write(line[: shutil.get_terminal_size().columns - 1])

    def _write(self, line: str) -> None:
        print(f"\r{line:{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = len(line)


def progress_for(verbose: "bool | Progress | None") -> Progress:
    if isinstance(verbose, Progress):
        return verbose
    if verbose is None and _is_watched():
        return LateProgress.running or LateProgress()
    return ShownProgress() if verbose else Progress()


def waiting(
    label: str, total: int | None = None, verbose: object = None
) -> AbstractContextManager[Callable[[], None]]:
    """Begin a task of a call that has no `verbose` of its own. That of its model may silence it."""
    return progress_for(None if verbose in (None, True) else False).task(label, total)


def _is_watched() -> bool:
    """Tell whether this is a terminal's or a notebook's own thread, and no worker that shares its screen."""
    is_main = threading.current_thread() is threading.main_thread() and not multiprocessing.parent_process()
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_main and (in_notebook or (sys.stderr is not None and sys.stderr.isatty()))
