"""The flags that `select` and `compare` share."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import click

from selection.extras import require_extra
from selection.options import SearchOptions

Command = Callable[..., None]

# For each field of SearchOptions: its flag's type and help.
_FLAGS: dict[str, tuple[Any, str]] = {
    "population": (click.IntRange(4, 10_000), "Candidates in the optimizer's population."),
    "iterations": (click.IntRange(1), "Iterations of the optimizer."),
    "evaluations": (click.IntRange(1), "A budget of fitness evaluations, in place of --iterations."),
    "seed": (click.IntRange(0, 2**31 - 1), "The same seed gives the same result."),
    "jobs": (click.IntRange(-1), "Cores to use; -1 is all of them."),
    "fitness_weight": (click.FloatRange(0, 1), "Weight of the error against the share of features kept."),
    "score": (click.Choice(["accuracy", "balanced", "f1"], False), "Whose shortfall is the fitness's error."),
    "classes": (click.Choice(["binary", "all"]), "Attack against normal, or every class."),
    "normal": (click.STRING, "The class of harmless rows, where its name does not say so."),
    "drop": (click.STRING, "A column to leave out. May be repeated."),
    "keep": (click.STRING, "A column to search although it looks like a leak. May be repeated."),
    "protocol": (click.Choice(["pooled", "official"]), "Split all rows anew, or as the publisher did."),
    "test_data": (click.Path(), "Test on this table, in the features that both have. May be repeated."),
    "features": (click.Choice(["live", "all"]), "Only what the daemon can compute, or every column."),
    "search_rows": (click.IntRange(10, 1_000_000), "Rows that fitness sees: 80% fitted, 20% validated."),
    "extractor": (click.Choice(["none", "transcnn"], False), "Select among features that a network learns."),
    "epochs": (click.IntRange(1, 10_000), "Most epochs of the network.  [default: 100, or 5 on text]"),
    "text_column": (click.STRING, "Learn from this column of text, with TransCNN on DistilBERT."),
    "text_encoder": (click.STRING, "The name or folder of another DistilBERT."),
}
_METAVARS = {"normal": "CLASS", "drop": "COLUMN", "keep": "COLUMN", "text_column": "COLUMN"}


def search_options(**defaults: Any) -> Callable[[Command], Command]:
    """Add the shared flags to a command, which receives them as `options: SearchOptions`."""

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def command(**arguments: Any) -> None:
            options = SearchOptions(**{name: arguments.pop(name) for name in _FLAGS})
            if options.jobs == 0:
                raise click.BadParameter("give at least 1, or -1 for every core.", param_hint="--jobs")
            if math.isnan(options.fitness_weight):
                raise click.BadParameter("give a number from 0 to 1.", param_hint="--fitness-weight")
            function(options=_settle_extractor(options, arguments["label"]), **arguments)

        values = dataclasses.asdict(SearchOptions(**defaults))
        for name, (kind, text) in reversed(_FLAGS.items()):
            flag = "--" + name.replace("_", "-")
            default = values[name]
            click.option(
                flag,
                type=kind,
                default=default,
                multiple=default == (),
                metavar=_METAVARS.get(name),
                show_default=bool(default) or default == 0,
                help=text,
            )(command)
        return command

    return decorate


def _settle_extractor(options: SearchOptions, label: str | None) -> SearchOptions:
    if options.text_column is not None:
        source = click.get_current_context().get_parameter_source("extractor")
        if options.extractor == "none" and source is not click.core.ParameterSource.DEFAULT:
            raise click.UsageError("--text-column needs --extractor transcnn.")
        if not (options.text_column and label):
            raise click.UsageError(
                "--text-column needs a column's name, and --data FILE with --label COLUMN."
            )
        options = dataclasses.replace(options, extractor="transcnn")
    elif options.text_encoder:
        raise click.UsageError("--text-encoder needs --text-column.")
    if options.epochs and options.extractor == "none":
        raise click.UsageError("--epochs needs --extractor transcnn.")
    require_extra(options)
    return options
