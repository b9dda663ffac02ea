import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_ids.cli.options import DETECTION, settings_options
from edge_ids.errors import EdgeIdsError
from edge_ids.settings import Settings

if TYPE_CHECKING:
    from edge_ids.detectors.base import Setup

_PATH = click.Path(path_type=Path)


@click.command()
@click.option("--captures", type=_PATH, metavar="MANIFEST", help="Labelled captures to replay.")
@click.option("--split", metavar="NAME", help="The manifest's split, or all.  [default: test]")
@click.option("--model-only", is_flag=True, help="Replay with the other detectors off.")
@click.option(
    "--jobs", type=click.IntRange(1), default=1, show_default=True, help="Captures to replay at once."
)
@click.option("--data", type=_PATH, multiple=True, help="A labelled table to score instead.")
@click.option("--dataset", metavar="NAME", help="The table's benchmark.  [default: the model's]")
@click.option("--label", metavar="COLUMN", help="The table's column of classes.  [default: the model's]")
@click.option("--normal", metavar="CLASS", help="The table's class of harmless rows.")
@settings_options(*DETECTION, "baseline")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def command(
    *,
    captures: Path | None,
    split: str | None,
    model_only: bool,
    jobs: int,
    data: tuple[Path, ...],
    dataset: str | None,
    label: str | None,
    normal: str | None,
    settings: Settings,
    as_json: bool,
) -> None:
    """Score a model: attacks caught, time to alert and false alerts on captures, or accuracy on a table."""
    if (
        bool(captures) == bool(data)
        or (captures and (dataset or label or normal))
        or (data and (split or model_only))
    ):
        raise click.UsageError("Give --captures MANIFEST [--split NAME], or --data FILE [--label COLUMN].")

    if not captures:
        from edge_ids.model.file import Model
        from selection.evaluation.scores import score_table
        from selection.metrics import format_scores

        scores = score_table(Model.load(settings.model), data, label, dataset, normal)
        click.echo(json.dumps(scores.as_dict()) if as_json else format_scores({"": scores}))
        return

    from selection.data.manifest import read_manifest
    from selection.evaluation.outcome import judge
    from selection.evaluation.summary import describe, summarise
    from selection.training.sources import for_each

    _setup(settings)  # a fault in the model is reported once, and before any work
    listed = read_manifest(captures, split, "test")
    outcomes = for_each(lambda each, _: judge(each, _setup(settings), model_only), listed, "Replaying", jobs)
    summary = summarise(outcomes)
    click.echo(json.dumps(summary) if as_json else describe(summary))
    if damage := [sentence for outcome in outcomes for sentence in outcome.damage]:
        raise EdgeIdsError("\n".join(damage))


@cache
def _setup(settings: Settings) -> "Setup":
    """Each worker loads its own, as a loaded model cannot be sent to another process."""
    from edge_ids.settings.setup import load_setup

    return load_setup(settings, settings.baseline)
