"""Turns settings into command-line options.

@click.command()
@settings_options(*DETECTION, "state_dir")
def command(settings: Settings) -> None: ...
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from edge_ids.settings import Sources
from edge_ids.settings.schema import OPTIONS
from edge_ids.settings.sources import SYSTEM_FILE, parse_setting

Command = Callable[..., None]

DETECTION = ("model", "sensitivity", "home_network", "ignore", "trusted_server", "device_name")
STORAGE = ("evidence_megabytes", "history_days", "store_megabytes")
BROKER = tuple(name for name in OPTIONS if name.startswith("mqtt"))
NOTIFY = tuple(name for name in OPTIONS if name.startswith("notify"))
DAEMON = tuple(name for name in OPTIONS if name not in NOTIFY)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one record a line.")
_config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help=f"TOML settings (default: {SYSTEM_FILE}, if it exists).",
)


def sources_options(*names: str) -> Callable[[Command], Command]:
    """Add `--config` and a flag for each named setting. The command receives `sources`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_sources(config: Path | None, **arguments: Any) -> None:
            typed = {name: arguments.pop(name) for name in names}
            command(sources=Sources(config, _parse_flags(typed)), **arguments)

        for name in reversed(names):
            _option(name)(with_sources)
        return _config_option(with_sources)

    return decorate


def settings_options(*names: str) -> Callable[[Command], Command]:
    """As `sources_options`, but the command receives the loaded `settings`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_settings(sources: Sources, **arguments: Any) -> None:
            command(settings=sources.load(), **arguments)

        return sources_options(*names)(with_settings)

    return decorate


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option(name: str) -> Callable[[Command], Command]:
    option, flag = OPTIONS[name], _flag(name)
    if not option.metavar:
        return click.option(f"{flag}/--no-{flag[2:]}", help=option.help)
    short = ["-i"] if name == "interface" else []
    return click.option(*short, flag, metavar=option.metavar, help=option.help, multiple=option.repeatable)


def _parse_flags(typed: dict[str, Any]) -> dict[str, Any]:
    context = click.get_current_context()
    flags = {}
    for name, value in typed.items():
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            try:
                flags[name] = parse_setting(name, value)
            except ValueError as error:
                raise click.BadParameter(str(error), param_hint=_flag(name)) from None
    return flags
