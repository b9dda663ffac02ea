"""Runs `check` and the daemon against real brokers, and compares what each says. Needs root.

python -m benchmarks.brokers [--amqtt PROGRAM] [NAME]...

RabbitMQ is Debian's rabbitmq-server; PROGRAM is `amqtt` from a virtual environment of its own.
"""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.daemon import COMMAND
from tests.support.frames import refused_scan
from tests.support.models import rule_model
from tests.support.mosquitto import PROGRAM, Subscriber
from tests.support.site import Site
from tests.support.waiting import until

ALERTS = 3
MOSQUITTO = {
    "default": "",
    "no-retain": "retain_available false",
    "1200-bytes": "max_packet_size 1200",
    "300-bytes": "max_packet_size 300",
    "unstated-limit": "message_size_limit 800",
    "qos-0": "max_qos 0",
    "health-denied": "acl_file {folder}/acl",
}
ACL = "topic readwrite #\ntopic deny edge-ids/gate/health\n"
AMQTT = """\
listeners: {default: {type: tcp, bind: "0.0.0.0:1883"}}
plugins: {amqtt.plugins.authentication.AnonymousAuthPlugin: {allow_anonymous: true}}
"""


def commands(name, folder, amqtt):
    """What starts the broker, and the variables that it needs."""
    config = folder / "broker.conf"
    if name == "amqtt":
        config.write_text(AMQTT)
        return [[amqtt, "-c", config]], {}
    if name == "rabbitmq":
        config.write_text("loopback_users = none\n")
        (folder / "plugins").write_text("[rabbitmq_mqtt].")
        places = {
            "CONFIG_FILE": config,
            "ENABLED_PLUGINS_FILE": folder / "plugins",
            "NODENAME": "trial@localhost",
        }
        places |= {"MNESIA_BASE": folder, "LOG_BASE": folder}
        variables = {f"RABBITMQ_{key}": str(value) for key, value in places.items()} | {"HOME": str(folder)}
        return [["epmd"], ["/usr/lib/rabbitmq/bin/rabbitmq-server"]], variables
    (folder / "acl").write_text(ACL)
    config.write_text(
        f"user root\nlistener 1883\nallow_anonymous true\n{MOSQUITTO[name].format(folder=folder)}\n"
    )
    return [[PROGRAM, "-c", config]], {}


def start_broker(site, name, amqtt):
    programs, variables = commands(name, site.folder, amqtt)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with site.peer.entered():
        for program in programs:
            process = subprocess.Popen(program, env=os.environ | variables, start_new_session=True, **quiet)
            site.callback(os.killpg, process.pid, signal.SIGKILL)
        until(listens, seconds=120)
        subscriber = Subscriber(1883, "edge-ids/gate/alerts/scan", "trial")
    site.callback(subscriber.client.disconnect)
    return subscriber


def listens():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", 1883)) == 0


def trial(site, name, amqtt):
    subscriber = start_broker(site, name, amqtt)
    arguments = ("-i", "eth0", "--model", rule_model(site.folder / "scan.onnx"), "--mqtt", site.peer.address)
    check = [COMMAND, "check", "--json", "--send-test-alert", "--sensor", "gate", "--state-dir", site.folder]
    with site.gateway.entered():
        lines = subprocess.run([*check, *arguments], capture_output=True).stdout.splitlines()
    (finding,) = [each for each in map(json.loads, lines) if each["check"] == "broker"]

    daemon = site.run(*arguments)
    for number in range(ALERTS):
        site.peer.inject(refused_scan(src=10 + number, dst=100 + number))
    daemon.counted("alerts", ALERTS)
    time.sleep(4)
    problems = daemon.report()["problems"]
    arrived = {alert["alert"]["metadata"]["alert_id"][0] for alert in subscriber.records()}
    verdicts = f"{finding['result']}: {finding['detail']}", " ".join(problems) or "healthy"
    print(f"| {name} | {len(arrived)} of {ALERTS} | {' | '.join(verdicts)} |", flush=True)
    return bool(problems) == (finding["result"] == "failed") and (len(arrived) == ALERTS or bool(problems))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*MOSQUITTO, "amqtt", "rabbitmq"], metavar="NAME")
    parser.add_argument("--amqtt", default="amqtt", metavar="PROGRAM")
    options = parser.parse_args()
    print("| Broker | Alerts that arrived | `check` | The daemon |\n|---|---|---|---|")
    agreed = True
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
            agreed &= trial(site, name, options.amqtt)
    sys.exit(not agreed)


if __name__ == "__main__":
    main()
