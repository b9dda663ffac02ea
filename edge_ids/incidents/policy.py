"""What a site decides about detection."""

from dataclasses import dataclass

from edge_ids.batch.addresses import Network


@dataclass(frozen=True)
class IgnoreRule:
    """Evidence that matches every given part raises no alert. An address is a network of one."""

    src: Network | None = None
    dest: Network | None = None
    host: Network | None = None  # either end
    mac: bytes | None = None  # either end
    port: int | None = None  # destination port
    attack_class: str | None = None  # dos and ddos count as one
    src_mac: bytes | None = None
    domain: str | None = None  # the name that was last looked up for the target
    until: int | None = None  # milliseconds on the calendar; the rule covers nothing later


@dataclass(frozen=True)
class Policy:
    sensitivity: float = 1.0  # 2 halves the evidence that an alert needs; 0.5 doubles it
    home_networks: tuple[Network, ...] = ()  # scans from elsewhere are summed up in one incident
    ignore: tuple[IgnoreRule, ...] = ()
    trusted_servers: tuple[Network | bytes, ...] = ()  # DHCP servers and routers, by address or MAC
    device_names: tuple[tuple[Network | bytes, str], ...] = ()  # by address or MAC
