"""From an alert to an action, with the daemon, a broker, the notifier and the kernel's firewall."""

import json
import queue
import shutil
import socket
import subprocess
import threading
import time
from contextlib import closing
from datetime import datetime
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import dpkt
import pytest

from edge_ids.site.store import inventory
from edge_ids.site.store.database import STORE_FILE, opened
from tests.response.lan import GATEWAY_MAC, WEB_PORT
from tests.support.daemon import COMMAND, Daemon
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import until

SERVER = "198.51.100.7"


@pytest.fixture
def run(lan, tmp_path):
    def start(*arguments):
        daemon = Daemon(lan.gateway, tmp_path, "--interface", "br0", *arguments)
        lan.callback(daemon.kill)
        daemon.report()
        return daemon

    return start


def phone(lan, broker, folder):
    """The notifications that `watch --notify` posts to a web server."""
    posts = queue.SimpleQueue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with lan.gateway.entered(), (log := folder / "watch.log").open("wb") as errors:
        server = lan.enter_context(HTTPServer(("127.0.0.1", 8080), Handler))
        flags = "--mqtt", broker.url, "--notify", "json://127.0.0.1:8080/", "--state-dir", folder / "watch"
        watch = lan.enter_context(subprocess.Popen([COMMAND, "watch", *flags], stdout=errors, stderr=errors))
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    lan.callback(server.shutdown)
    lan.callback(watch.kill)
    until(lambda: "Watching" in log.read_text())
    return posts


def test_a_scan_is_notified_examined_blocked_and_muted(lan, run, on_gateway, tmp_path):
    if not shutil.which("tshark") or not shutil.which("mosquitto"):
        pytest.skip("needs tshark and Mosquitto")
    broker = lan.enter_context(closing(Mosquitto(tmp_path, lan.gateway))).start()
    daemon, posts = run("--mqtt", broker.url), phone(lan, broker, tmp_path)

    began = time.monotonic()
    lan.suspect.scan(lan.gateway)
    assert lan.suspect.address in json.dumps(posts.get(timeout=30))
    print(f"notified after {time.monotonic() - began:.2f} s")

    (alert,), (incident,) = daemon.records(), until(lambda: on_gateway("incidents", "--json"))
    incident_id = incident["incident_id"]
    assert [incident_id] == alert["alert"]["metadata"]["incident_id"]
    assert (incident["class"], incident["state"], incident["src_ip"]) == ("scan", "open", lan.suspect.address)

    until((daemon.state_dir / f"evidence/{incident_id}.pcap").exists)
    on_gateway("incidents", incident_id, "--pcap", tmp_path / "scan.pcap")
    fields = "-T", "fields", "-e", "frame.time_epoch", "-e", "tcp.dstport", "-Y", "tcp.flags == 2"
    read = subprocess.run(["tshark", "-nr", tmp_path / "scan.pcap", *fields], capture_output=True, check=True)
    probes = [line.split() for line in read.stdout.splitlines()]
    assert len(probes) > 250
    assert probes[0][1] == b"1"
    assert float(probes[0][0]) < datetime.fromisoformat(alert["timestamp"]).timestamp()

    on_gateway("block", incident_id, "--for", "1h")
    assert lan.is_cut_off(lan.suspect, lan.gateway.address)
    assert lan.is_cut_off(lan.suspect, SERVER)
    assert lan.reaches(lan.neighbour, SERVER)
    on_gateway("block", incident_id, "--for", "1s")
    until(lambda: lan.reaches(lan.suspect, lan.gateway.address, 0.3))
    assert on_gateway("block", "--json") == []

    on_gateway("mute", incident_id)
    until(lambda: on_gateway("incidents", "--json")[0]["state"] == "ended")
    lan.suspect.scan(lan.gateway, range(1001, 1301))
    lan.neighbour.scan(lan.gateway)
    assert lan.neighbour.address in json.dumps(posts.get(timeout=30))
    until(lambda: on_gateway("mute", "--json")[0]["hidden"] > 100)
    daemon.stop()
    assert [each["src_ip"] for each in daemon.records()] == [lan.suspect.address, lan.neighbour.address]


def test_a_forged_flood_gets_nobody_blocked_and_guessing_leaves_no_password(lan, run, on_gateway, tmp_path):
    daemon = run("--auto-block", "scan,dos,ddos,bruteforce,spoofing")
    assert lan.reaches(lan.neighbour, lan.gateway.address)
    # In the neighbour's name and with its MAC, and each SYN followed by a blind ACK.
    lan.suspect.inject(forged_handshakes(lan.neighbour, lan.gateway, range(2000, 6000)))
    flood = until(daemon.records)[0]
    assert (flood["src_ip"], flood["alert"]["action"]) == (lan.neighbour.address, "allowed")
    assert on_gateway("block", "--json") == []

    lan.guess(lan.suspect, SERVER, password="hunter")
    (guessing,) = until(lambda: [each for each in daemon.records() if each["src_ip"] == lan.suspect.address])
    assert guessing["alert"]["action"] == "blocked"
    assert lan.is_cut_off(lan.suspect, SERVER)
    assert lan.reaches(lan.neighbour, SERVER)
    daemon.stop()
    assert [(each["address"], each["mac"]) for each in on_gateway("block", "--json")] == [
        ("10.77.0.2", lan.suspect.mac)
    ]

    (incident_id,) = guessing["alert"]["metadata"]["incident_id"]
    assert (daemon.state_dir / f"evidence/{incident_id}.pcap").stat().st_size > 5000
    with opened(daemon.state_dir) as database:
        kept = [*inventory.memory(database).values()]  # compressed, so a search of the file would miss it
    kept += [path.read_bytes() for path in daemon.state_dir.rglob("*") if path.is_file()]
    assert not [content for content in kept if b"hunter" in content or b"YTpi" in content]


def forged_handshakes(posed_as, target, ports):
    """With that host's address and MAC. Each SYN is followed by an ACK that had to guess its number."""
    ends = {"src": socket.inet_aton(posed_as.address), "dst": socket.inet_aton(target.address)}
    macs = bytes.fromhex((GATEWAY_MAC + posed_as.mac).replace(":", ""))
    for port in ports:
        for number, flags in enumerate((dpkt.tcp.TH_SYN, dpkt.tcp.TH_ACK)):
            segment = dpkt.tcp.TCP(sport=port, dport=WEB_PORT, flags=flags, seq=number, ack=number)
            yield macs + b"\x08\0" + bytes(dpkt.ip.IP(p=6, data=segment, **ends))


def test_a_crash_loses_no_device_and_ends_its_incidents(lan, run, on_gateway, tmp_path):
    broker = lan.enter_context(closing(Mosquitto(tmp_path, lan.gateway))).start()
    subscriber, daemon = broker.subscribe(), run("--mqtt", broker.url)
    lan.suspect.scan(lan.gateway)
    (incident,) = until(lambda: on_gateway("incidents", "--json"))
    (before,) = until(
        lambda: [each for each in on_gateway("devices", "--json") if each["mac"] == lan.suspect.mac]
    )
    daemon.kill()

    daemon = run("--mqtt", broker.url)
    messages = partial(subscriber.records, "edge-ids/gate/incidents")
    (ended,) = until(lambda: [each for each in messages() if each["state"] == "ended"])
    assert ended["incident_id"] == incident["incident_id"]
    assert lan.reaches(lan.suspect, SERVER)
    daemon.stop()
    assert on_gateway("incidents", "--json") == [incident | {"state": "ended"}]
    (after,) = on_gateway("devices", lan.suspect.address, "--json")
    assert after["first_seen"] == before["first_seen"] < after["last_seen"]


def test_a_damaged_store_shows_in_health_and_alerts_go_on(lan, run, on_gateway, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / STORE_FILE).write_bytes(b"no database" * 1000)
    daemon = run()
    daemon.problem("site store was damaged")
    lan.suspect.scan(lan.gateway)
    assert until(lambda: on_gateway("incidents", "--json"))[0]["src_ip"] == lan.suspect.address
