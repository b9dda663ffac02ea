"""The manual against the product: its commands, links and the list of features."""

import json
import re
import shlex
from pathlib import Path

import click
import pytest

from edge_ids.cli import main
from edge_ids.features.catalogue import CATALOGUE
from edge_ids.incidents.classes import CLASSES
from edge_ids.outputs.eve import Recorder
from edge_ids.pipeline import Pipeline
from selection.scenarios.demo import write_demo
from tests.builders import connections, detect, probes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    for line in "".join(blocks).replace("\\\n", "").splitlines():
        if found := re.search(r"(?:^|sudo |\| )edge-ids (.*?)(?: > \S+)?(?: +#.*)?$", line):
            yield shlex.split(found[1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_takes_its_flags_and_each_link_leads_somewhere(page):
    for name, *arguments in commands(page):
        with click.Context(main) as context:
            main.get_command(context, name).make_context(name, arguments, parent=context)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.parametrize("name", ["README.md", "docs/detection.md", "docs/features.md"])
def test_the_examples_on_files_run(cli, tmp_path, name):
    """Examples that need a daemon, an interface or a download are run by the tests of those commands."""
    write_demo(tmp_path / "capture.pcap", seed=0)
    (tmp_path / "manifest.csv").write_text("path,label\ncapture.pcap,ddos\n")
    flows = cli("flows", "capture.pcap", cwd=tmp_path).stdout.splitlines()
    labelled = [f"{row},{'web' if ',443,' in row else 'normal'}" for row in flows[1::10]]
    (tmp_path / "table.csv").write_text("\n".join([f"{flows[0]},class", *labelled]))
    needs_more = {
        "check",
        "--mqtt",
        "--interface",
        "--dataset",
        "--scenarios",
        "incidents",
        "block",
        "mute",
        "report",
    }
    runnable = [each for each in commands(ROOT / name) if needs_more.isdisjoint(each)]
    assert runnable
    for arguments in runnable:
        assert cli(*arguments, cwd=tmp_path).stdout


def test_the_features_page_lists_the_catalogue():
    listed = re.findall(r"^\| `.*", (ROOT / "docs/features.md").read_text(), re.MULTILINE)
    assert listed == [f"| `{each.name}` | {each.unit} | {each.meaning} |" for each in CATALOGUE.values()]


def test_the_class_detector_and_sink_of_the_architecture_page_work(blind, monkeypatch):
    page, names, logged = (ROOT / "docs/architecture.md").read_text(), {}, []
    exec("".join(re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)), names)
    monkeypatch.setitem(CLASSES, "spam", names["SPAM"])
    monkeypatch.setattr("syslog.syslog", logged.append)
    mail = connections(probes(count=40, dst=100, dst_port=25), 500, 50)
    events = detect(Pipeline(blind, detectors=[names["SpamDetector"]]), mail)
    names["Syslog"](True, None).send(Recorder("gate", "").records(events))
    (alert,) = map(json.loads, logged)
    assert (alert["alert"]["signature_id"], alert["src_ip"]) == (9_000_009, "10.0.0.1")
