"""Refuse work that cannot fit in memory, before anything is allocated."""

from pathlib import Path

from spanfuse.errors import TooLargeError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_bytes() -> int:
    """The host memory that this process can still take."""
    import psutil

    free: int = psutil.virtual_memory().available
    # Inside a container psutil reports the whole machine.
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    if limit.isdigit():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


def require_memory(n_floats: float, what: str, advice: str, free: int | None = None) -> None:
    """Raise `TooLargeError` unless `n_floats` doubles fit in `free` bytes (by default, the host's)."""
    needed = 8 * n_floats
    free = free_bytes() if free is None else free
    if needed > free:
        raise TooLargeError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {advice}"
        )
