"""The application, with its commands in the order that `--help` lists them."""

import typer

from spanfuse.cli.commands import composing, learning, predicting
from spanfuse.cli.options import as_command
from spanfuse.io.plan import flag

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
@as_command
def _options(version: bool = flag("", "Print the version.", False, callback=_print_version)) -> None:
    pass


_FITTING = (learning.evaluate, learning.tune, learning.run, learning.features, learning.fit)
_COMPOSING = (composing.list_, composing.show, composing.check, composing.schema, composing.new_plugin)
_USING = (predicting.predict, predicting.impute, predicting.adapt, predicting.formula, predicting.explain)
for command in (learning.inspect, learning.explore, *_FITTING, *_USING, *_COMPOSING):
    app.command(command.__name__.strip("_").replace("_", "-"))(as_command(command, command in _FITTING))
