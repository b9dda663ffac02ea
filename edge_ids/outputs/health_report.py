"""The daemon's account of itself, as `status`, the `health` topic and the metrics give it."""

from msgspec import Struct

# The counters that can fall.
GAUGES = frozenset(
    {
        "active_flows",
        "one_sided",
        "devices",
        "open_incidents",
        "open_attacks",
        "spool_waiting",
        "broker_connected",
    }
)


class ModelState(Struct):
    file: str
    digest: str


class InterfaceState(Struct):
    name: str
    state: str
    up: bool
    packets: int
    drops: int
    silent_seconds: int


class BrokerState(Struct):
    address: str
    connected: bool


class Report(Struct):
    """What has a default may be left out for a broker that takes only small messages."""

    timestamp: str
    sensor: str
    version: str
    pid: int  # 0 when `check` stands in for a daemon
    uptime: int
    healthy: bool
    problems: list[str]
    model: ModelState | None = None
    baseline: bool = False
    interfaces: list[InterfaceState] = []
    broker: BrokerState | None = None
    reloading: bool = False
    counters: dict[str, int] = {}
