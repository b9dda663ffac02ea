"""A real broker, and a subscriber that shares no code with the product."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import nullcontext

import paho.mqtt.client as paho

from tests.support.waiting import until

PROGRAM = shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}:/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _reserve_port():
    """Bound but not listening: Mosquitto can use it, and no other test run is given it meanwhile."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class Mosquitto:
    """`port` follows the given settings. `open_port` always lets subscribers in."""

    def __init__(self, folder, host=None, settings="allow_anonymous true"):
        self.address = host.address if host else "127.0.0.1"
        self.entered = host.entered if host else nullcontext
        self._reserved = [] if host else [_reserve_port(), _reserve_port()]
        self.port, self.open_port = [each.getsockname()[1] for each in self._reserved] or (1883, 1884)
        self.url = f"mqtt://{self.address}:{self.port}"
        self.process = None
        self._subscribers = []
        self._config = folder / "mosquitto.conf"
        self._config.write_text(
            "per_listener_settings true\nuser root\nmax_queued_messages 0\n"
            f"persistence true\npersistence_location {folder}/\nlog_dest file {folder}/mosquitto.log\n"
            f"listener {self.port} {self.address}\n{settings}\n"
            f"listener {self.open_port} 127.0.0.1\nallow_anonymous true\n"
        )

    def start(self):
        with self.entered():
            self.process = subprocess.Popen([PROGRAM, "-c", self._config])
            until(self._listens)
        return self

    def _listens(self):
        assert self.process.poll() is None, "Mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.open_port)) == 0

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def subscribe(self, topic="#"):
        with self.entered():
            self._subscribers.append(
                Subscriber(self.open_port, topic, f"subscriber-{len(self._subscribers)}")
            )
        return self._subscribers[-1]

    def close(self):
        for subscriber in self._subscribers:
            subscriber.client.disconnect()
        self.stop()
        for holder in self._reserved:
            holder.close()


class Subscriber:
    """Persistent: the broker keeps its messages while it is away."""

    def __init__(self, port, topic, name):
        self.messages = []
        subscribed = []
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2, name, clean_session=False)
        self.client.on_message = lambda _, __, message: self.messages.append(message)
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.reconnect_delay_set(0.2, 0.2)
        self.client.connect("127.0.0.1", port)
        self.client.subscribe(topic, qos=1)
        self.client.loop_start()
        until(lambda: subscribed)

    def payloads(self, topic):
        return [each.payload for each in self.messages[:] if paho.topic_matches_sub(topic, each.topic)]

    def records(self, topic="edge-ids/+/alerts/+"):
        return [json.loads(payload) for payload in self.payloads(topic)]
