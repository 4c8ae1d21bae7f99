"""The application, with its commands in the order that `--help` lists them."""

from typing import Annotated

import typer

from spanfuse.cli.commands import composing, learning, predicting
from spanfuse.cli.options import PluginFiles, with_shared_options

app = typer.Typer(
    help="Learn from small, wide or many-viewed data by building subspaces and fusing them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"spanfuse {version('spanfuse')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    plugin: PluginFiles = None,
) -> None:
    pass


for command in (
    *(learning.inspect, learning.evaluate, learning.tune, learning.run, learning.features, learning.fit),
    *(predicting.predict, predicting.explain),
    *(composing.list_, composing.show, composing.check, composing.schema, composing.new_plugin),
):
    app.command(command.__name__.strip("_").replace("_", "-"))(with_shared_options(command))
