"""The `spanfuse` command: options in, text out. Results go to stdout, and everything else to stderr."""

import atexit
import gc


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        # The process is ours. Full collections would go over the imported libraries again and again, and
        # once more on the way out, for a fifth of a small fit's time.
        gc.set_threshold(*gc.get_threshold()[:2], 200)
        atexit.register(gc.freeze)
    from spanfuse.cli.running import run

    run(arguments)
