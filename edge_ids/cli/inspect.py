"""`edge-ids inspect`: what a model reads, what it tells apart, and how it was made."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from edge_ids.model.file import Model


@click.command()
@click.argument("path", metavar="[MODEL]", type=click.Path(path_type=Path), required=False)
@click.option("--model", "named", type=click.Path(path_type=Path), hidden=True)
@click.option("--json", "as_json", is_flag=True, help="Print all of the metadata as one JSON object.")
def command(path: Path | None, named: Path | None, as_json: bool) -> None:
    """Describe a model file, or the built-in model."""
    import msgspec

    from edge_ids.model.file import Model

    model = Model.load(path or named)
    if as_json:
        facts = {"model": model.name, "digest": model.digest, "daemon_refusal": _daemon_refusal(model)}
        training = {"training": msgspec.structs.asdict(model.info.training)}  # with its defaults
        click.echo(json.dumps(facts | msgspec.to_builtins(model.info) | training))
        return
    for heading, text in _describe(model):
        # A model's names come from someone's table, and must not drive the terminal.
        click.echo(f"{heading:<12}" + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text))


def _daemon_refusal(model: "Model") -> str | None:
    from edge_ids.errors import EdgeIdsError
    from edge_ids.model.scorer import Scorer

    try:
        Scorer(model)
    except EdgeIdsError as error:
        return str(error)
    return None


def _describe(model: "Model") -> Iterator[tuple[str, str]]:
    from edge_ids.features.catalogue import CATALOGUE

    info, limits = model.info, model.info.thresholds
    yield "Model", f"{model.name} (format {info.format_version}, digest {model.digest})"
    yield "Classifier", info.classifier or "not recorded"
    if info.mask:
        yield (
            "Selection",
            f"{sum(info.mask)} of {len(info.mask)} features by {info.optimizer}, seed {info.seed}",
        )
    if extractor := info.training.extractor:
        yield "Extractor", f"{extractor}, which turns the inputs into {len(info.mask)} learned features"
    inputs = info.inputs
    if column := info.training.text_column:
        inputs = [f"the first {len(inputs)} tokens of the text in the column {column}"]
    width = max(map(len, inputs))
    for place, name in enumerate(inputs):
        feature = CATALOGUE.get(name)
        yield (
            "" if place else "Inputs",
            f"{name:<{width}}  {feature.meaning} ({feature.unit})" if feature else name,
        )
    pairs = zip(info.classes, info.alert_classes, strict=True)
    yield (
        "Classes",
        ", ".join(name if name.lower() == as_.lower() else f"{name} ({as_})" for name, as_ in pairs),
    )
    if refusal := _daemon_refusal(model):
        yield "Daemon", refusal
    else:
        evidence = "".join(f"{needed:.0f} for {name}, " for name, needed in limits.evidence.items())
        if floors := ", ".join(f"{name} {level:g}" for name, level in limits.floors.items()):
            yield "Scoring", f"a flow once it reaches one of: {floors}"
        yield "Flagging", f"a flow at {limits.confidence:.0%} confidence"
        yield "Alerting", f"at evidence of {evidence}{limits.default_evidence:.0f} by default"
        yield "", f"evidence fades in {limits.memory_seconds:g} s"
        yield (
            "Flows end",
            f"after {info.timeouts.idle_seconds} s idle or {info.timeouts.active_seconds} s in all",
        )
    figures = [f"{name} {value:.4g}" for name, value in info.scores.items() if isinstance(value, int | float)]
    if figures:
        yield "Scores", ", ".join(figures)
    if info.credit:
        yield "Data", info.credit
