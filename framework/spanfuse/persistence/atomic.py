"""Write a file so that it is either whole or untouched."""

import os
import re
import socket
import time
import uuid
import zlib
from contextlib import suppress
from pathlib import Path

# A draft is named for the machine and the process that write it.
_DRAFT = re.compile(r"\.(?:(?P<machine>\d+)-(?P<process>\d+)-)?[0-9a-f]{32}\.part")
_ABANDONED_AFTER_SECONDS = 24 * 3600


def write_atomically(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():
        # Renaming would replace a pipe or a device such as /dev/stdout, instead of writing to it.
        path.write_bytes(content)
        return
    target = path.resolve()
    machine = str(zlib.crc32(socket.gethostname().encode()))
    draft = target.with_name(f".{machine}-{os.getpid()}-{uuid.uuid4().hex}.part")
    _remove_abandoned(target.parent, machine)
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _remove_abandoned(folder: Path, machine: str) -> None:
    """The drafts of processes that were killed. Of another machine's, only age can tell."""
    import psutil

    for draft in folder.glob(".*.part"):
        if named := _DRAFT.fullmatch(draft.name):
            is_orphan = named["machine"] == machine and not psutil.pid_exists(int(named["process"]))
            with suppress(OSError):
                if is_orphan or time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    draft.unlink()
