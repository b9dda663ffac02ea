"""The page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from edge_ids.site.device import DAY_MS
from edge_ids.site.store.decisions import now
from tests.site.store.filling import command, device, fill, incident

MARKUP = "</bdi><script>document.title='taken'</script><img src=x onerror=\"alert(1)\">'{{7*7}}"
NAMES = [MARKUP, "cam\x00\x1b[31m\u202egpj.exe\r\n", "W" * 253]
# A frame as narrow as a small phone, and a script that reports on the page inside it.
_PROBE = """<iframe src="page.html" width=320 height=600 style="border: 0" onload="
const page = this.contentDocument;
page.querySelectorAll('details').forEach(each => each.open = true);
const root = page.documentElement;
document.body.textContent = JSON.stringify({
  text: page.body.textContent, overflow: root.scrollWidth - root.clientWidth,
  active: page.querySelectorAll('script, img, iframe, link, [onerror], [src]').length,
})"></iframe>"""


def test_hostile_names_stay_text_and_fit_a_phone(tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    parts = ("src_name", "dest_name", "domain", "app", "reason", "attack_class", "title")
    incidents = [incident(name, **dict.fromkeys(parts, name)) for name in NAMES]
    fill(tmp_path, incidents, [device(number, NAMES, dhcp_name=name) for number, name in enumerate(NAMES)])
    for each in incidents:
        command("mute", each.short_id, "--state-dir", tmp_path)
    command("report", "--state-dir", tmp_path, "--out", tmp_path / "page.html")
    (probe := tmp_path / "probe.html").write_text(_PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update allow-file-access-from-files dump-dom" + " no-sandbox" * (
        os.geteuid() == 0
    )
    flags = [*flags.split(), f"user-data-dir={tmp_path}/profile", "host-resolver-rules=MAP * ~NOTFOUND"]
    shown = subprocess.run(
        [browser, *(f"--{flag}" for flag in flags), probe.as_uri()],
        capture_output=True,
        text=True,
        timeout=300,
        check=True,
    )
    found = json.loads(html.unescape(re.search("<body>(.*)</body>", shown.stdout, re.S)[1]))
    assert (found["active"], found["overflow"]) == (0, 0)
    assert MARKUP in found["text"]
    assert "cam??[31m?gpj.exe??" in found["text"]


def test_since_leaves_out_older_incidents_but_never_an_open_one(tmp_path):
    old, recent = incident(1, now() - 9 * DAY_MS), incident(2)
    lasting = incident(3, now() - 9 * DAY_MS, state="open")
    text = command(
        "report", "--since", "7d", "--out", "-", "--state-dir", fill(tmp_path, [old, recent, lasting])
    )
    assert [each.incident_id in text for each in (old, recent, lasting)] == [False, True, True]
    assert "No daemon is running" in text


def test_an_empty_store_gives_a_page(tmp_path):
    assert "No incidents" in command("report", "--out", "-", "--state-dir", fill(tmp_path))
