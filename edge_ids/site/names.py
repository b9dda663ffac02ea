"""The names that servers were last known by."""

from collections.abc import Iterable, Sequence
from operator import itemgetter

import numpy as np

from edge_ids.batch.addresses import Address
from edge_ids.batch.arrays import KEY_SHIFT, Array, group
from edge_ids.batch.hashing import hash_address
from edge_ids.batch.slots import ABSENT, Slots
from edge_ids.site.device import DAY_MS

MAX_NAMES = 16_384
_ADDRESS = np.dtype([("ip", "2u8"), ("ip_version", "u1")])
_TAILS = {4: bytes(12) + b"\4", 16: b"\6"}


Named = tuple[bytes, str, int]  # a packed address, its name, and the time


def address_hashes(packed: Iterable[bytes]) -> Array:
    rows = b"".join([each + _TAILS[len(each)] for each in packed])
    return hash_address(np.frombuffer(rows, _ADDRESS), "ip")


class Names:
    """When the table is full, names go first that no flow has used, so that look-ups push out none in use."""

    def __init__(self) -> None:
        self._slots = Slots(MAX_NAMES)
        self._names: dict[int, str] = {}  # by slot
        self._since = np.zeros(MAX_NAMES, np.int64)
        self._worth = np.zeros(MAX_NAMES, np.int64)

    def __len__(self) -> int:
        return len(self._slots)

    def learn(self, namings: Sequence[Named]) -> None:
        """In time order."""
        for start in range(0, len(namings), MAX_NAMES // 2):
            part = namings[start : start + MAX_NAMES // 2]
            groups = group(address_hashes(map(itemgetter(0), part)))
            slots = self._slots.find(groups.keys)
            is_new = slots == ABSENT
            if not self._slots.has_room(slots):
                self._slots.evict(self._worth.take(self._slots.used), slots)
            self._slots.fill(groups.keys, slots)
            first, last = groups.order[groups.runs.first], groups.order[groups.runs.last]
            time = np.fromiter(map(itemgetter(2), part), np.int64, len(part))
            self._since[slots[is_new]] = time[first[is_new]]
            self._worth[slots] = np.maximum(self._worth[slots] * ~is_new, time[last])
            self._names.update(zip(slots.tolist(), [part[row][1] for row in last.tolist()], strict=True))

    def of(self, address: Address) -> str | None:
        return self._names.get(int(self._slots.find(address_hashes([address.packed]) >> KEY_SHIFT)[0]))

    def slots(self, flows: Array) -> Array:
        """For `at`: of the name of each flow's target, or ABSENT if it had none yet."""
        if not len(self):
            return np.full(len(flows), ABSENT)
        slots = self._slots.find(hash_address(flows, "dst_ip") >> KEY_SHIFT)
        slots[self._since.take(slots) > flows["last_seen"]] = ABSENT
        if len(used := slots.compress(slots != ABSENT)):
            self._worth[used] = flows["time"][-1] + DAY_MS
        return slots

    def at(self, slot: int) -> str | None:
        return self._names.get(slot)
