"""Data that leaves a device hidden in another protocol."""

from edge_ids.incidents.attack_class import AttackClass, Signature
from edge_ids.incidents.techniques import OTHER_PROTOCOL

EXFILTRATION = AttackClass(
    "exfiltration",
    Signature(9_000_006, "Exfiltration", "Large Scale Information Leak", 1, OTHER_PROTOCOL),
    outbound=True,
)
