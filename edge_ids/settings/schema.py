"""Every setting with its default, parser and help. The key `a_b` is also `--a-b` and `EDGE_IDS_A_B`."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

from edge_ids.batch.addresses import Network
from edge_ids.incidents.policy import IgnoreRule, Policy
from edge_ids.settings import values
from edge_ids.settings.device_names import device_names
from edge_ids.settings.ignore import attack_class, rules

SYSTEM_STATE_DIR = Path("/var/lib/edge-ids")


@dataclass(frozen=True)
class Option:
    parse: Callable[[object], Any]
    metavar: str  # empty for a switch
    help: str
    repeatable: bool = False


def _file(description: str) -> Option:
    return Option(values.path, "FILE", description)


def _hosts(description: str) -> Option:
    return Option(values.several(values.network_or_mac), "ADDRESS|MAC", description, True)


def _default_state_dir() -> Path:
    if os.geteuid() == 0 or os.path.lexists(SYSTEM_STATE_DIR):
        return SYSTEM_STATE_DIR
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "edge-ids"


def _default_sensor() -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "-", os.uname().nodename.partition(".")[0]) or "gateway"


@dataclass(frozen=True)
class Settings:
    interface: Annotated[
        tuple[str, ...],
        Option(values.several(values.text), "NAME", "Interface to watch; repeat for several.", True),
    ] = ()
    bpf: Annotated[str | None, Option(values.text, "FILTER", "Capture filter, as for tcpdump.")] = None
    buffer_megabytes: Annotated[
        int, Option(values.whole_number(2, 1024), "N", "The kernel's buffer for each interface (10).")
    ] = 10
    wait_for_interface: Annotated[
        bool, Option(values.switch, "", "Wait without limit for an interface that does not exist yet.")
    ] = False
    silence_seconds: Annotated[
        int,
        Option(values.whole_number(0, 10**7), "N", "Report a link that is silent this long (600; 0: never)."),
    ] = 600

    model: Annotated[Path | None, _file("ONNX model (default: the built-in one).")] = None
    baseline: Annotated[Path | None, _file("Site baseline written by 'learn'.")] = None
    sensitivity: Annotated[
        float, Option(values.sensitivity, "LEVEL", "low (0.5), normal (1), high (2), or from 0.1 to 10.")
    ] = 1.0
    home_network: Annotated[
        tuple[Network, ...],
        Option(values.several(values.network), "CIDR", "Scans from elsewhere are summed up.", True),
    ] = ()
    ignore: Annotated[
        tuple[IgnoreRule, ...],
        Option(rules, "RULE", "Raise no alert for this, such as 'src=192.168.1.5 class=scan'.", True),
    ] = ()
    trusted_server: Annotated[
        tuple[Network | bytes, ...], _hosts("A DHCP server or router that belongs here.")
    ] = ()
    device_name: Annotated[
        tuple[tuple[Network | bytes, str], ...],
        Option(device_names, "DEVICE=NAME", "Name a MAC or address, as in '192.168.1.5=Front door'.", True),
    ] = ()

    auto_block: Annotated[
        tuple[str, ...],
        Option(values.several(attack_class), "CLASS", "Block the attackers of this class (none).", True),
    ] = ()
    block_for: Annotated[float, Option(values.duration, "TIME", "How long a block lasts (1h).")] = 3600.0
    never_block: Annotated[
        tuple[Network | bytes, ...], _hosts("A host or network that is never blocked.")
    ] = ()
    evidence_megabytes: Annotated[
        int, Option(values.whole_number(0, 10**5), "N", "Disk for the incidents' packets (64; 0: keep none).")
    ] = 64
    history_days: Annotated[
        int, Option(values.whole_number(1, 3650), "N", "Days for which incidents are kept (365).")
    ] = 365
    store_megabytes: Annotated[
        int, Option(values.whole_number(1, 10**5), "N", "Disk for devices, habits and incidents (128).")
    ] = 128

    sensor: Annotated[
        str, Option(values.name, "NAME", "This gateway in topics and records (default: its host name).")
    ] = field(default_factory=_default_sensor)
    state_dir: Annotated[Path, Option(values.path, "DIR", "Folder of what the sensor remembers.")] = field(
        default_factory=_default_state_dir
    )
    eve_file: Annotated[Path | None, _file("Append alerts to this file as EVE JSON.")] = None
    metrics: Annotated[
        values.Address | None,
        Option(values.listen_address, "[ADDRESS:]PORT", "Serve Prometheus metrics (on loopback by default)."),
    ] = None

    mqtt: Annotated[
        values.BrokerUrl | None, Option(values.broker_url, "URL", "Broker: mqtt://HOST or mqtts://HOST.")
    ] = None
    mqtt_username: Annotated[str | None, Option(values.text, "NAME", "User name at the broker.")] = None
    mqtt_password_file: Annotated[Path | None, _file("File that holds the broker password.")] = None
    mqtt_ca_file: Annotated[Path | None, _file("CA of the broker (default: the system's).")] = None
    mqtt_cert_file: Annotated[Path | None, _file("Client certificate.")] = None
    mqtt_key_file: Annotated[Path | None, _file("Key of the client certificate.")] = None
    spool_limit: Annotated[
        int, Option(values.whole_number(10, 10**6), "N", "Messages kept while the broker is away (50000).")
    ] = 50_000
    stats_seconds: Annotated[
        int, Option(values.whole_number(1, 86_400), "N", "Seconds between stats messages (60).")
    ] = 60
    home_assistant: Annotated[bool, Option(values.switch, "", "Announce the sensor to Home Assistant.")] = (
        False
    )
    home_assistant_prefix: Annotated[
        str, Option(values.topic, "TOPIC", "Discovery prefix (homeassistant).")
    ] = "homeassistant"

    notify_severity: Annotated[
        int, Option(values.whole_number(1, 3), "N", "Notify of this severity and worse; 1 is worst (3: all).")
    ] = 3
    notify_per_hour: Annotated[
        int, Option(values.whole_number(1, 10**5), "N", "Beyond this rate, alerts share a notification (30).")
    ] = 30

    def policy(self) -> Policy:
        return Policy(self.sensitivity, self.home_network, self.ignore, self.trusted_server, self.device_name)


OPTIONS: dict[str, Option] = {
    setting.name: Settings.__annotations__[setting.name].__metadata__[0] for setting in fields(Settings)
}
