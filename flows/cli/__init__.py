"""The `icds` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import io
import os
import signal
import sys
from difflib import get_close_matches
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from flows.cli import corpus, data, evaluation, operations, phrases, properties, results, systems, train
from flows.cli.operations import as_flow
from flows.cli.options import show_log
from icds_core.base.errors import IcdsError, printable
from icds_core.base.hardware import collect_garbage_seldom
from icds_core.base.privacy import without_secrets


class _TakesLabels(TyperCommand):
    """A label may start with `--`. What is nearly one of the command's options is still taken for a slip."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        known = [name for each in self.get_params(ctx) for name in each.opts]
        odd = {each.partition("=")[0] for each in args if each.startswith("--")} - {*known}
        ctx.ignore_unknown_options = not any(get_close_matches(each, known, cutoff=0.75) for each in odd)
        return super().parse_args(ctx, args)


app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(as_flow("icds-evaluate", "suite")(evaluation.run))
app.command()(evaluation.score)
app.command("import")(evaluation.import_)
app.command()(as_flow("icds-train", "out", "examples")(train.train))
_ON_RAY = ("cluster", "workers", "cpus_per_worker", "gpus_per_worker")
app.command()(as_flow("icds-encode", "file", only_with=_ON_RAY)(systems.encode))
app.command()(systems.export)
app.command()(results.results)
app.command(cls=_TakesLabels)(results.compare)
app.command(cls=_TakesLabels)(systems.explain)
app.command()(results.report)
app.command()(properties.properties)
app.command()(operations.dashboard)
app.command()(operations.serve)
app.add_typer(data.app, name="data")
app.add_typer(operations.app, name="store")
corpus_app = typer.Typer(
    no_args_is_help=True, help="Count a corpus's dependencies, and look into what they teach.", rich_markup_mode=None
)
corpus_app.command()(as_flow("icds-corpus", "out")(corpus.build))
for command in (corpus.expects, corpus.compose, phrases.fit, phrases.idioms, corpus.export):
    corpus_app.command()(command)
app.add_typer(corpus_app, name="corpus")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"icds {version('icds')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Find out how word vectors should be combined into sentence meanings."""


def main() -> None:
    collect_garbage_seldom()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers and workers are stopped too
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # an ASCII locale, as under cron, cannot print β
    show_log()
    try:
        app()
    except IcdsError as error:
        sys.exit(printable(f"Error: {error}"))
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        sys.exit(printable(without_secrets(f"Error: {error.strerror or error}{place}.")))
