import json
import subprocess
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from edge_ids.outputs import notifier
from edge_ids.outputs.eve import Recorder, encode
from edge_ids.outputs.notifier import Notice, Notifier, compose
from edge_ids.outputs.summary import summarize
from edge_ids.settings import Settings
from tests.support.daemon import COMMAND
from tests.support.events import event
from tests.support.waiting import until


class Phone(BaseHTTPRequestHandler):
    def do_POST(self):
        notification = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status
        (self.server.shown if status == 200 else self.server.refused).append(notification)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def phone():
    with HTTPServer(("127.0.0.1", 0), Phone) as server:
        server.status, server.shown, server.refused = 200, [], []
        server.url = f"json://127.0.0.1:{server.server_port}/hunter2"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def alert(number, **changes):
    return Recorder("gate", "digest").alert(event(incident=number, src_ip=f"10.0.0.{number}", **changes))


def notice(number, **changes):
    return Notice("gate", summarize(alert(number, **changes)))


def test_nothing_is_lost_or_repeated_while_any_part_is_away_or_the_url_is_mended(
    local_broker, phone, tmp_path
):
    broker = local_broker()
    (tmp_path / "urls").write_bytes(f"# my phone\r\n\r\n {phone.url} \r\n".encode("utf-8-sig"))
    command = [COMMAND, "watch", "--mqtt", broker.url, "--notify-file", tmp_path / "urls"]
    command += ["--state-dir", tmp_path / "state", "--notify-severity", "2"]
    log = tmp_path / "log"

    def start():
        with log.open("ab") as out:
            process = subprocess.Popen(command, stdout=out, stderr=out)
        processes.callback(process.kill)
        return process

    def publish(record):
        sensor.client.publish("edge-ids/gate/alerts/scan", encode(record), qos=1).wait_for_publish(30)

    with ExitStack() as processes:
        watch = start()
        until(lambda: "cannot be reached" in log.read_text())
        sensor = broker.start().subscribe("nothing")
        until(lambda: "Watching" in log.read_text())
        for record in (alert(9, background=True), alert(1), alert(1)):
            publish(record)
        until(lambda: phone.shown)

        phone.status = 503
        publish(alert(2))
        until(lambda: "failed" in log.read_text() and "10.0.0.2" in log.read_text())
        watch.kill()
        watch.wait()
        publish(alert(3))
        broker.stop()
        broker.start()
        phone.status = 200
        (tmp_path / "urls").write_text(f"{phone.url}/mended")
        watch = start()
        until(lambda: len(phone.shown) >= 3)
        watch.terminate()
        assert watch.wait(30) == 0
    assert [each["title"] for each in phone.shown] == [f"Scan: 10.0.0.{n} to 8.8.8.8" for n in (1, 2, 3)]
    assert "412 ports" in phone.shown[0]["message"]
    assert "hunter2" not in log.read_text() + (tmp_path / "mosquitto.log").read_text()


def test_over_the_rate_alerts_share_a_notification_with_the_worst_first(phone, tmp_path, monkeypatch):
    monkeypatch.setattr(notifier, "BURST", 1)
    with closing(Notifier(phone.url, 1, tmp_path / "queue", Settings(notify_per_hour=1))) as limited:
        limited.add(notice(1))
        until(lambda: phone.shown)
        for number in range(2, 30):
            limited.add(notice(number))
        limited.add(notice(30, attack_class="dos"))
    assert len(phone.shown) == 1
    Notifier(phone.url, 1, tmp_path / "queue", Settings()).close()
    lines = phone.shown[1]["message"].splitlines()
    assert (phone.shown[1]["title"], lines[-1]) == ("29 alerts", "19 more: see edge-ids incidents")
    assert "Flood: 10.0.0.30" in lines[0]


def test_a_name_from_a_packet_stays_text():
    title, body = compose([notice(1, src_name="@everyone\n\x1b[2J", reason="a\r\nb")], 1000)
    assert title.isprintable()
    assert "@" not in title
    assert body.splitlines()[0] == "a??b"


@pytest.mark.parametrize("count", [1, 50])
def test_a_notification_keeps_to_its_services_length(count):
    notices = [notice(number, src_name="a" * 200) for number in range(count)]
    assert all(len("".join(compose(notices, most))) <= most for most in (120, 700, 2000))


def test_a_bad_url_is_refused_and_not_repeated(cli, tmp_path):
    arguments = ("--mqtt", "127.0.0.1:1", "--state-dir", tmp_path, "--notify", "nosuch://hunter2")
    said = cli("watch", *arguments, status=1).stderr
    assert "URL 1" in said
    assert "hunter2" not in said
