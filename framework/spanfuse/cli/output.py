"""Where a command's results go."""

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from spanfuse.core.notes import note
from spanfuse.core.text import aligned, as_csv
from spanfuse.io.plan import ReadingPlan
from spanfuse.persistence.atomic import write_atomically
from spanfuse.persistence.outputs import check_outputs


def check_files(outputs: Iterable[Path | None], plan: ReadingPlan | None = None, *inputs: object) -> None:
    """Refuse, before the work, an output that cannot be written or that is one of the inputs."""
    from spanfuse.io.plan_sources import input_paths

    check_outputs(outputs, input_paths(plan, *inputs) if plan else [])


def save(write: Callable[[Path], object], *outputs: Path | None) -> None:
    """Write each output that is wanted, and say so."""
    for output in filter(None, outputs):
        write(output)
        note(f"Saved {output}")


def format_frame(frame: Any, digits: int, n_left: int) -> str:
    """Return a DataFrame as text, with its first `n_left` columns aligned to the left."""
    return aligned([list(frame), *frame.round(digits).astype(str).to_numpy()], n_left)


def with_blanks(frame: Any) -> Any:
    """Return a DataFrame whose missing values are empty texts."""
    return frame.map(lambda cell: "" if cell is None or cell != cell else cell)


def write_frame(frame: Any, output: Path) -> None:
    write_csv([list(frame), *frame.itertuples(index=False)], output)


def write_csv(rows: Iterable[Sequence[object]], output: Path | None) -> None:
    """Write to stdout if there is no `output`."""
    if output is not None:
        write_atomically(output, as_csv(rows).encode())
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(as_csv(rows).encode())
    else:
        sys.stdout.write(as_csv(rows))
