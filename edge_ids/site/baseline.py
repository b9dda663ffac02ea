"""The baseline file that `learn` writes: habits that an operator vouches for, which hold from the start.

Format 1 knew devices and peers by address alone, and no outside servers. Format 2 adds `mac` and `servers`.
"""

import ipaddress
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Self

import msgspec
import numpy as np
import webencodings

from edge_ids.batch.arrays import Array, among
from edge_ids.batch.hashing import hash_address, hash_pair, mix
from edge_ids.errors import EdgeIdsError
from edge_ids.flows import snapshots
from edge_ids.site.device import Device
from edge_ids.site.names import address_hashes

BASELINE_FILE = "baseline.json"
FORMAT_VERSION = 2
MAX_BASELINE_BYTES = 32 << 20
MAX_ROUTINES = 10_000

Port = Annotated[int, msgspec.Meta(ge=0, le=65_535)]
Protocol = Annotated[int, msgspec.Meta(ge=0, le=255)]
Amount = Annotated[int, msgspec.Meta(ge=0)]


class Profile(msgspec.Struct, frozen=True, gc=False):
    """Of one device. A list is None if the device kept adding to it, and is then not held to it."""

    services: list[tuple[Protocol, Port]] | None
    peers: list[str] | None  # the local devices that it calls, by MAC or address
    peak_flows: Amount  # in five minutes
    peak_bytes: Amount
    servers: list[str] | None = None  # the outside ones, by domain or address
    mac: str | None = None


class Routine(msgspec.Struct, frozen=True, order=True):
    """Traffic that a detector flags, but that went on all through learning."""

    family: str
    src_ip: str
    dest_ip: str
    protocol: Protocol
    port: Port


class _Versioned(msgspec.Struct):
    format_version: int


class _File(msgspec.Struct):
    format_version: int
    learned_seconds: int
    routines: Annotated[list[Routine], msgspec.Meta(max_length=MAX_ROUTINES)]
    devices: dict[str, msgspec.Raw]  # by address. Decoded, the largest file would take 600 MB


_decode_profile = msgspec.json.Decoder(Profile).decode


class Baseline:
    def __init__(self, content: str) -> None:
        """Raises ValueError if the content is no baseline."""
        stored = msgspec.json.decode(content, type=_File)
        self.content, self.routines, self.learned_seconds = content, stored.routines, stored.learned_seconds
        self._profiles = {
            _decode_profile(raw).mac or _usual_spelling(address): raw
            for address, raw in stored.devices.items()
        }
        self._by_address, self.device_count = stored.devices, len(stored.devices)
        self._routines = {
            name: _routine_hashes([each for each in self.routines if each.family == name])
            for name in {each.family for each in self.routines}
        }

    @classmethod
    def of(cls, profiles: Mapping[str, Profile], routines: Iterable[Routine], learned_seconds: int) -> Self:
        devices = {address: msgspec.Raw(msgspec.json.encode(each)) for address, each in profiles.items()}
        return cls(
            msgspec.json.encode(_File(FORMAT_VERSION, learned_seconds, sorted(routines), devices)).decode()
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with path.open("rb") as file:
            content = file.read(MAX_BASELINE_BYTES + 1)
        if len(content) > MAX_BASELINE_BYTES:
            raise EdgeIdsError(f"{path} is over the limit of {MAX_BASELINE_BYTES >> 20} MB for a baseline.")
        try:
            text, _ = webencodings.decode(content, "utf-8", errors="strict")
            del content
            if (version := msgspec.json.decode(text, type=_Versioned).format_version) > FORMAT_VERSION:
                raise EdgeIdsError(f"{path} is a baseline of the newer format {version}: upgrade edge-ids.")
            return cls(text)
        except (ValueError, RecursionError) as error:
            raise EdgeIdsError(
                f"{path} is not a baseline ({error}): make one with 'edge-ids learn'."
            ) from error

    def profile(self, key: str) -> Profile | None:
        """By MAC, or by address for a device that was learned without one."""
        raw = self._profiles.get(key)
        return None if raw is None else _decode_profile(raw)

    def profile_of(self, device: Device) -> Profile | None:
        if not device.mac:  # this link hides the MAC that another may have shown
            raw = self._by_address.get(device.key)
            return self.profile(device.key) if raw is None else _decode_profile(raw)
        return next(filter(None, map(self.profile, (device.key, *device.addresses))), None)

    def is_routine(self, clues: Array, family: str) -> Array:
        if family not in self._routines:
            return np.zeros(len(clues), bool)
        return among(routine_hashes(clues), self._routines[family])


def routine_hashes(clues: Array) -> Array:
    ends = hash_pair(hash_address(clues, "src_ip"), hash_address(clues, "dst_ip"))
    return mix(ends, snapshots.service(clues))


def _routine_hashes(routines: list[Routine]) -> Array:
    sources = address_hashes([ipaddress.ip_address(each.src_ip).packed for each in routines])
    targets = address_hashes([ipaddress.ip_address(each.dest_ip).packed for each in routines])
    services = np.array([each.protocol << 16 | each.port for each in routines])
    return np.sort(mix(hash_pair(sources, targets), services))


def _usual_spelling(address: str) -> str:
    return str(ipaddress.ip_address(address))
