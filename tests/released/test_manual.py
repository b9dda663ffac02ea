"""The commands that the manual of 0.1.0 shows."""

import shlex
from pathlib import Path

import click
import pytest

from edge_ids.cli import main
from selection.scenarios.demo import write_demo

COMMANDS = [
    shlex.split(line) for line in Path(__file__).with_name("commands-0.1.0.txt").read_text().splitlines()
]
# The tests of these commands run them with a broker, an interface, a benchmark or PyTorch.
NEEDS_MORE = {
    "--mqtt",
    "--interface",
    "--dataset",
    "--scenarios",
    "--extractor",
    "--text-column",
    "status",
    "-",
}
OWN_FILES = {"capture.pcap", "baseline.json", "manifest.csv", "flows.csv", "model.onnx", "other-flows.csv"}


@pytest.mark.parametrize("arguments", COMMANDS, ids=shlex.join)
def test_each_is_still_understood(arguments):
    with click.Context(main) as context:
        name, *rest = arguments
        assert main.get_command(context, name).make_context(name, rest, parent=context).info_name == name


def test_those_that_need_only_files_still_run(cli, tmp_path):
    write_demo(tmp_path / "capture.pcap", seed=0)
    (tmp_path / "manifest.csv").write_text("path,label\ncapture.pcap,ddos\n")
    header, *rows = cli("flows", "capture.pcap", cwd=tmp_path).stdout.splitlines()
    labelled = [f"{row},{'web' if ',443,' in row else 'normal'}" for row in rows[::10]]
    for name in ("flows.csv", "other-flows.csv"):
        (tmp_path / name).write_text("\n".join([f"{header},class", *labelled]))

    def needs_only_files(arguments):
        files = {word for word in arguments if ("." in word and "=" not in word) or "/" in word}
        slow = arguments[0] == "compare" or arguments[:2] == ["select", "--captures"]
        return (
            files <= OWN_FILES and NEEDS_MORE.isdisjoint(arguments) and not slow and arguments[0] != "check"
        )

    runnable = list(filter(needs_only_files, COMMANDS))
    assert {arguments[0] for arguments in runnable} == {
        "replay",
        "learn",
        "evaluate",
        "flows",
        "select",
        "inspect",
    }
    for arguments in runnable:
        assert cli(*arguments, cwd=tmp_path).stdout
