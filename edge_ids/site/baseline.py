"""The site baseline: what each device usually does, and the judging of flows against it."""

import ipaddress
from pathlib import Path
from typing import Annotated, Self

import msgspec
import numpy as np

from edge_ids.batch.addresses import in_network
from edge_ids.batch.arrays import Array, among
from edge_ids.batch.hashing import hash_address, hash_pair, mix
from edge_ids.decode.packets import TCP
from edge_ids.errors import EdgeIdsError
from edge_ids.features.host import HostWindows
from edge_ids.flows import snapshots

BASELINE_FILE = "baseline.json"
FORMAT_VERSION = 1
MAX_BASELINE_BYTES = 32 << 20
VOLUME_SECONDS = 300  # the long horizon of the host features
_FIRST_EPHEMERAL_PORT = 32_768
# A device departs from its volume when it passes this many times its peak, and the floor.
_TOLERANCE = 4
_FLOORS = {"source_flows_long": 100, "source_bytes_long": 2_000_000}
_PRIVATE = [
    ipaddress.ip_network(text) for text in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
]

Port = Annotated[int, msgspec.Meta(ge=0, le=65_535)]
Protocol = Annotated[int, msgspec.Meta(ge=0, le=255)]


class Device(msgspec.Struct, frozen=True):
    services: list[tuple[Protocol, Port]] | None  # None for a device that keeps finding new ones
    peers: list[str] | None  # the private addresses that it opens flows to
    peak_flows: int  # in VOLUME_SECONDS
    peak_bytes: int


class Routine(msgspec.Struct, frozen=True):
    """Traffic that the model flags, but that went on all through learning."""

    family: str
    src_ip: str
    dest_ip: str
    protocol: Protocol
    port: Port


class _Versioned(msgspec.Struct):
    format_version: int


class Baseline(msgspec.Struct, frozen=True):
    devices: dict[str, Device]
    routines: list[Routine]
    learned_seconds: int
    format_version: int = FORMAT_VERSION

    @classmethod
    def load(cls, path: Path) -> Self:
        if path.stat().st_size > MAX_BASELINE_BYTES:
            raise EdgeIdsError(f"{path} is over the limit of {MAX_BASELINE_BYTES >> 20} MB for a baseline.")
        content = path.read_bytes()
        try:
            if (version := msgspec.json.decode(content, type=_Versioned).format_version) > FORMAT_VERSION:
                raise EdgeIdsError(f"{path} is a baseline of the newer format {version}: upgrade edge-ids.")
            baseline = msgspec.json.decode(content, type=cls)
            Habits(baseline)  # parses every address
        except (ValueError, RecursionError) as error:
            raise EdgeIdsError(
                f"{path} is not a baseline ({error}): make one with 'edge-ids learn'."
            ) from error
        return baseline


def service_codes(flows: Array) -> Array:
    """Protocol and port in one number. 0 for flows that may have been picked up midway, from the server."""
    chosen = np.where(flows["protocol"] == TCP, snapshots.opened_by_syn(flows), True)
    port = np.minimum(flows["dst_port"], _FIRST_EPHEMERAL_PORT)
    return np.asarray((flows["protocol"].astype(np.int64) << 16 | port) * chosen)


def to_private(flows: Array) -> Array:
    return np.asarray(np.logical_or.reduce([in_network(flows, "dst_ip", net) for net in _PRIVATE]))


def _hashes(addresses: list[str]) -> Array:
    rows = np.zeros(len(addresses), [("ip", "2u8"), ("ip_version", "u1")])
    for row, parsed in zip(rows, map(ipaddress.ip_address, addresses), strict=True):
        row["ip"], row["ip_version"] = (
            np.frombuffer(parsed.packed.ljust(16, b"\0"), np.uint64),
            parsed.version,
        )
    return hash_address(rows, "ip")


class Habits:
    """A baseline, made ready to judge batches of flows."""

    def __init__(self, baseline: Baseline) -> None:
        hashes = _hashes(list(baseline.devices))
        order = np.argsort(hashes)
        self._devices = hashes[order]
        listed = list(baseline.devices.values())
        devices = [listed[index] for index in order]
        services = [[protocol << 16 | port for protocol, port in device.services or ()] for device in devices]
        peers = [device.peers or [] for device in devices]
        codes = np.array([code for own in services for code in own], np.uint64)
        self._services = np.sort(mix(self._devices.repeat([len(own) for own in services]), codes))
        targets = _hashes([peer for own in peers for peer in own])
        self._peers = np.sort(hash_pair(self._devices.repeat([len(own) for own in peers]), targets))
        self._fixed_services = np.array([device.services is not None for device in devices])
        self._fixed_peers = np.array([device.peers is not None for device in devices])
        peaks = np.array([(device.peak_flows, device.peak_bytes) for device in devices], float).reshape(-1, 2)
        self._limits = dict(zip(_FLOORS, (_TOLERANCE * peaks + list(_FLOORS.values())).T, strict=True))
        self._volumes = HostWindows(list(_FLOORS))
        self._routines = {}
        for name in {routine.family for routine in baseline.routines}:
            own = [routine for routine in baseline.routines if routine.family == name]
            ends = hash_pair(_hashes([r.src_ip for r in own]), _hashes([r.dest_ip for r in own]))
            self._routines[name] = np.sort(mix(ends, np.array([r.protocol << 16 | r.port for r in own])))

    def routine(self, flows: Array, name: str) -> Array:
        """A mask of the flows, flagged as family `name`, that are usual at this site."""
        ends = hash_pair(hash_address(flows, "src_ip"), hash_address(flows, "dst_ip"))
        return among(mix(ends, snapshots.service(flows)), self._routines.get(name, self._devices[:0]))

    def departures(self, flows: Array) -> Array:
        """A mask of the flows in which a known device does something new, or far more than usual."""
        source = hash_address(flows, "src_ip")
        departs = among(source, self._devices)
        if not departs.any():
            return departs
        own, source = flows.compress(departs), source[departs]
        device, codes = self._devices.searchsorted(source), service_codes(own)
        new_service = self._fixed_services[device] & ~among(mix(source, codes), self._services)
        known_peer = among(hash_pair(source, hash_address(own, "dst_ip")), self._peers)
        new_peer = self._fixed_peers[device] & to_private(own) & ~known_peer
        # A datagram to an ephemeral port is usually an answer, such as to a phone's discovery.
        asked = (codes != 0) & ((own["protocol"] == TCP) | (own["dst_port"] < _FIRST_EPHEMERAL_PORT))
        odd = asked & (new_service | new_peer)
        for name, volume in self._volumes.update(own).items():
            odd |= volume > self._limits[name][device]
        departs[departs] = odd
        return departs
