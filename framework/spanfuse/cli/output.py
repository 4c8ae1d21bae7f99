"""Where a command's results go."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from spanfuse.core.text import as_csv
from spanfuse.persistence.atomic import write_atomically


def write_csv(rows: Iterable[Sequence[object]], output: Path | None) -> None:
    """To stdout if there is no `output`."""
    if output is not None:
        write_atomically(output, as_csv(rows).encode())
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(as_csv(rows).encode())
    else:
        sys.stdout.write(as_csv(rows))
