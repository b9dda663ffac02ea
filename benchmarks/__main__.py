import re
from pathlib import Path

import click

from benchmarks import commands, formats, habits, live_cost, live_floods, live_rate, mutations, peers, store
from benchmarks.harness import ROOT, Bench

SUITES = {
    "peers": peers.against_peers,
    "memory": peers.memory,
    "live": live_cost.against_peers,
    "floods": live_floods.memory,
    "rate": live_rate.loss_free_rate,
    "models": commands.models,
    "commands": commands.gateway,
    "training": commands.training,
    "store": store.answers,
    "upkeep": store.upkeep,
    "weeks": habits.weeks,
    "year": habits.year,
    "formats": formats.against_wireshark,
    "mutations": mutations.survival,
}


@click.command(epilog="\b\n" + "\n".join(f"{name:10} {suite.__doc__}" for name, suite in SUITES.items()))
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)), metavar="[SUITE]...")
@click.option(
    "--data",
    envvar="EDGE_IDS_TEST_DATA",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="The folder of public captures and tables.",
)
@click.option(
    "--work",
    default=ROOT / "build/benchmarks",
    type=click.Path(resolve_path=True, path_type=Path),
    help="Where 3 GB of generated captures are kept.",
)
@click.option(
    "--older",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A checkout of an earlier version, to time `replay` against.",
)
@click.option("--repeat", default=3, type=click.IntRange(1), help="Runs of each short command.")
@click.option("--update-docs", is_flag=True, help="Also put each table in its place under docs/.")
def main(
    suites: tuple[str, ...], data: Path | None, work: Path, older: Path | None, repeat: int, update_docs: bool
) -> None:
    """Run the named suites, or all, and print a Markdown table for each."""
    work.mkdir(parents=True, exist_ok=True)
    for name in suites or SUITES:
        marker = f"<!-- python -m benchmarks {name} -->"
        section = f"{marker}\n\n{SUITES[name](Bench(work, data, repeat, older))}\n"
        click.echo(section)
        for page in (ROOT / "docs").glob("*.md") if update_docs else ():
            before, found, after = page.read_text().partition(marker)
            if found:
                page.write_text(
                    before + section + re.sub(r"\A\n+(\|.*\n)*", lambda old: "" if old[1] else "\n", after)
                )


main()
