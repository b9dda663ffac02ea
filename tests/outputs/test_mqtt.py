import shutil
import socket
import subprocess
import threading
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.mqtt import connection, home_assistant, publisher, refusals
from edge_ids.outputs.mqtt.broker import Broker
from edge_ids.outputs.mqtt.connection import Connection
from edge_ids.outputs.mqtt.publisher import Presence, Publisher
from edge_ids.outputs.mqtt.reasons import BrokerError
from edge_ids.outputs.mqtt.spool import Spool
from edge_ids.outputs.mqtt.topics import Message, Posting
from edge_ids.settings import Settings
from edge_ids.settings.values import broker_url
from tests.support.waiting import until

EXAMPLE_ACL = Path(__file__).parents[2] / "deploy/mosquitto.acl"
ALERT = Message("edge-ids/gateway/alerts/scan", b"{}")


def named(url, **settings):
    return Broker.from_settings(Settings(mqtt=broker_url(url), **settings))


@contextmanager
def publishing(broker, presence=None):
    with closing(Spool(None, 1000)) as spool:
        running = Publisher(broker, spool, presence or Presence())
        yield spool, running
        running.stop(5)


@contextmanager
def scripted_server(*replies):
    """Answers one connection with each reply. Yields its URL and the first bytes that each one sent."""
    heard = []

    def serve():
        for reply in replies:
            with listener.accept()[0] as client:
                heard.append(client.recv(4096))
                client.sendall(reply)
                client.recv(4096)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"mqtt://127.0.0.1:{listener.getsockname()[1]}", heard


@pytest.fixture
def guarded(local_broker, tmp_path):
    """A broker with a password for the user `gateway`, and the example ACL."""
    passwords, acl = tmp_path / "passwords", shutil.copy(EXAMPLE_ACL, tmp_path)
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "gateway", b"s3cret w\xf6rd"], check=True)
    (tmp_path / "mqtt-password").write_bytes(b"\xef\xbb\xbfs3cret w\xf6rd\r\n")
    return local_broker(f"password_file {passwords}\nacl_file {acl}").start()


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    folder = tmp_path_factory.mktemp("keys")
    for name in ("ca", "server", "client"):
        command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        command += f" -keyout {name}.key -out {name}.pem"
        if name != "ca":
            command += " -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def test_tls_verifies_the_broker_and_presents_the_client(local_broker, keys):
    files = f"cafile {keys}/ca.pem\ncertfile {keys}/server.pem\nkeyfile {keys}/server.key"
    port = local_broker(f"{files}\nrequire_certificate true\nuse_identity_as_username true").start().port
    pair = {"mqtt_cert_file": keys / "client.pem", "mqtt_key_file": keys / "client.key"}
    good = named(f"mqtts://127.0.0.1:{port}", mqtt_ca_file=keys / "ca.pem", **pair)
    with publishing(good) as (spool, running):
        spool.add([ALERT] * 200)
        until(lambda: running.totals["published"] == 200)

    for bad, words in [
        (replace(good, ca_file=None), "not trusted"),
        (replace(good, url=broker_url(f"mqtts://localhost:{port}")), "Hostname mismatch"),
        (replace(good, cert_file=None), "client certificate"),
        (named(f"mqtt://127.0.0.1:{port}"), "mqtts://"),
    ]:
        with pytest.raises(BrokerError, match=words):
            Connection(bad)


def test_unsafe_or_incomplete_settings_are_refused_before_connecting(keys):
    for url, settings, words in [
        ("mqtt://127.0.0.1", {"mqtt_ca_file": keys / "ca.pem"}, "not encrypted"),
        ("mqtts://127.0.0.1", {"mqtt_ca_file": keys / "ca.key"}, "PEM certificate"),
        (
            "mqtts://127.0.0.1",
            {"mqtt_cert_file": keys / "ca.pem", "mqtt_key_file": keys / "client.key"},
            "pair",
        ),
        ("mqtt://127.0.0.1", {"mqtt_password_file": keys / "ca.key"}, "mqtt_username"),
        ("mqtt://me@127.0.0.1", {"mqtt_password_file": keys / "ca.key"}, "one line"),
    ]:
        with pytest.raises(EdgeIdsError, match=words):
            named(url, **settings)


def test_a_refused_login_is_named_and_a_renewed_credential_is_used(guarded, tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    password = tmp_path / "mqtt-password"
    right = password.read_bytes()
    password.write_text("wrong-word")
    with publishing(named(guarded.url, mqtt_username="gateway")) as (_, running):
        assert "refused the login (Not authorized)" in until(lambda: running.problem)
        assert "wrong-word" not in running.problem
        password.write_bytes(right)
        until(lambda: running.connected and not running.problem)


def test_a_refused_topic_waits_in_the_spool_and_holds_up_no_other(guarded, tmp_path, monkeypatch):
    monkeypatch.setattr(refusals, "RETRY_SECONDS", 2)
    monkeypatch.setattr(publisher, "LAST_RETRY_SECONDS", 0.2)
    subscriber = guarded.subscribe()
    broker = named(guarded.url, mqtt_username="gateway", mqtt_password_file=tmp_path / "mqtt-password")
    presence = Presence(postings=(Posting(home_assistant.discovery("gateway", "homeassistant")),))
    forbidden = [Message("edge-ids/other/alerts/scan", b"%d" % number) for number in range(50)]
    with publishing(broker, presence) as (spool, running):
        spool.add([*forbidden, ALERT])
        until(lambda: subscriber.payloads(ALERT.topic) and len(spool) == 50)
        until(lambda: "refused a publish to edge-ids/other/alerts/scan (Not authorized)" in running.problem)
        assert subscriber.payloads("homeassistant/#")

        guarded.stop()
        (tmp_path / EXAMPLE_ACL.name).write_text("pattern write #")
        guarded.start()
        until(lambda: len(subscriber.payloads(forbidden[0].topic)) == 50 and not running.problem)
    assert subscriber.records(forbidden[0].topic) == list(range(50))


def test_a_dead_publisher_is_reported_and_revived(local_broker, monkeypatch):
    monkeypatch.setattr(publisher, "LAST_RETRY_SECONDS", 0)
    with publishing(named(local_broker().start().url)) as (spool, running):
        with monkeypatch.context() as fault:
            fault.setattr(Connection, "publish", None)
            spool.add([ALERT])
            assert "internal error" in until(lambda: running.problem)
        until(lambda: running.revive() or running.totals["published"])
        assert (running.totals["publisher_crashes"], running.problem) == (1, "")


def test_a_broker_without_mqtt_5_gets_3_1_1():
    with scripted_server(b"\x20\x02\x00\x01", b"\x20\x02\x00\x00") as (url, heard):
        Connection(named(url)).close()
    assert [hello.partition(b"MQTT")[2][0] for hello in heard] == [5, 4]


@pytest.mark.parametrize(
    "reply", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n", b"\x20\x03\x00\x63\x00", b"\x30\x01\xff"]
)
def test_a_server_that_is_no_broker_gives_a_sentence_in_bounded_time(reply, monkeypatch):
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 0.3)
    with scripted_server(reply, reply) as (url, _), pytest.raises(BrokerError, match="speaks MQTT"):
        Connection(named(url))
