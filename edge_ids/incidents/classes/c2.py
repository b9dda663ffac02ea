"""A device that keeps in touch with whoever controls it."""

from edge_ids.incidents.attack_class import AttackClass, Signature
from edge_ids.incidents.techniques import COMMAND_CHANNEL

C2 = AttackClass(
    "c2",
    Signature(
        9_000_005, "Command and control", "Malware Command and Control Activity Detected", 1, COMMAND_CHANNEL
    ),
    explained_by=("exfiltration", "bruteforce", "dos"),
    outbound=True,
)
