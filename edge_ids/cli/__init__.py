"""The `edge-ids` command. Each subcommand is the `command` of the module of its name."""

import atexit
import gc
import importlib
import os
from typing import Any

import click

from edge_ids.errors import EdgeIdsError

# Listed here so that --help imports nothing but click.
COMMANDS = {
    "demo": "Show alerts on generated traffic.",
    "run": "Watch an interface and publish alerts.",
    "replay": "Run the detector on capture files.",
    "devices": "List the site's devices, or show one.",
    "incidents": "List incidents, or explain one.",
    "mute": "Accept an incident as harmless.",
    "unmute": "Undo a mute.",
    "block": "Cut a host off.",
    "unblock": "Undo a block.",
    "report": "Write an HTML page about the site.",
    "learn": "Fit the site baseline on normal traffic.",
    "check": "Test settings, model, capture and broker.",
    "status": "Show the running daemon's health.",
    "reload": "Make the running daemon read its settings again.",
    "watch": "Follow alerts on a broker.",
    "flows": "Write the features of captures as CSV.",
    "select": "Select features, train and export a model.",
    "evaluate": "Score a model on labelled captures or a table.",
    "compare": "Run a study of optimizers.",
    "inspect": "Describe a model.",
}


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        # OpenBLAS would start a spinning thread for each core when numpy loads.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")  # a table would take 2 MB for its first row
        gc.set_threshold(50_000, 3, 3)  # imports and packets make many objects and few cycles
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EdgeIdsError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            raise click.ClickException(
                f"This command needs {error.name}: install edge-ids with its 'select' extra."
            ) from error
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` leaves
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}.") from error


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="edge-ids")
def main() -> None:
    """An intrusion detector for IoT gateways."""
    atexit.register(gc.freeze)  # skips a last garbage collection, which is a tenth of a short run
