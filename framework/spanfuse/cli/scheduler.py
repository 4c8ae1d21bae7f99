"""The connection that --scheduler asks for."""

from collections.abc import Iterator
from contextlib import contextmanager

from spanfuse.core.notes import note
from spanfuse.errors import MissingExtraError, SpanfuseError, counted

_SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 5, 60


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    from spanfuse.runtime.cluster import cluster_threads

    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise MissingExtraError.of("cluster", "--scheduler needs Dask") from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError, TypeError) as error:
        raise SpanfuseError(f"--scheduler: no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise SpanfuseError(
                f"--scheduler: no worker joined {address} in {_SECONDS_FOR_A_WORKER} s."
            ) from None
        note(f"{address} runs {counted(cluster_threads(), 'job')} at once")
        yield
