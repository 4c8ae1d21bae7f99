"""The `spanfuse` command: options in, text out. Results go to stdout, and everything else to stderr."""


def main(arguments: list[str] | None = None) -> None:
    from spanfuse.cli.running import run

    run(arguments)
