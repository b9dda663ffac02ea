"""The attack classes, one file each. Where two could open an incident, the earlier is tried first."""

import zlib
from functools import lru_cache

from edge_ids.incidents.attack_class import AttackClass, Shape, Signature
from edge_ids.incidents.classes.anomaly import ANOMALY
from edge_ids.incidents.classes.bruteforce import BRUTEFORCE
from edge_ids.incidents.classes.c2 import C2
from edge_ids.incidents.classes.exfiltration import EXFILTRATION
from edge_ids.incidents.classes.flood import DDOS, DOS, is_distributed
from edge_ids.incidents.classes.scan import SCAN
from edge_ids.incidents.classes.spoofing import SPOOFING
from edge_ids.incidents.scopes import Scope

__all__ = ["ANOMALY", "BRUTEFORCE", "C2", "DDOS", "DOS", "EXFILTRATION", "SCAN", "SPOOFING"]

CLASSES = {each.name: each for each in (SPOOFING, SCAN, BRUTEFORCE, EXFILTRATION, DOS, DDOS, C2, ANOMALY)}

NORMAL = "normal"
ATTACK_CLASSES = tuple(sorted(CLASSES, key=lambda name: CLASSES[name].signature.number))
FLOOD = DOS.name
TEST = AttackClass("test", Signature(9_000_000, "Test alert", "Not Suspicious Traffic", 3))
_FAMILIES = {each.distributed.name: each.name for each in CLASSES.values() if each.distributed}


def family(name: str) -> str:
    """The class under which evidence adds up: `dos` for `ddos`, and otherwise the class itself."""
    return _FAMILIES.get(name, name)


@lru_cache(maxsize=256)
def attack_class(name: str) -> AttackClass:
    """Nothing is known of a model's own classes, so one source or a flood of many will do."""
    if name == TEST.name:
        return TEST
    return CLASSES.get(name) or AttackClass(
        name,
        Signature(9_100_000 + zlib.crc32(name.encode()) % 100_000, name, "Potentially Bad Traffic", 2),
        shapes=(Shape(Scope.SOURCE), Shape(Scope.TARGET, is_distributed)),
    )
