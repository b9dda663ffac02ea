"""Forged ARP and neighbour messages, rogue DHCP servers and routers, and DHCP starvation."""

from edge_ids.incidents.attack_class import AttackClass, Shape, Signature
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.techniques import IN_THE_MIDDLE

SPOOFING = AttackClass(
    "spoofing",
    Signature(9_000_008, "Spoofing", "Misc Attack", 1, IN_THE_MIDDLE),
    shapes=(Shape(Scope.SOURCE_MAC),),
)
