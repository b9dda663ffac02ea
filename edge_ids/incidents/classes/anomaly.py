"""A device that breaks one of its habits."""

from edge_ids.incidents.attack_class import AttackClass, Shape, Signature, describe_flows
from edge_ids.incidents.scopes import Scope

ANOMALY = AttackClass(
    "anomaly",
    Signature(9_000_007, "Departure from the site baseline", "Potentially Bad Traffic", 3),
    shapes=(Shape(Scope.SOURCE),),
    describe=lambda tally: f"unlike this device's habits: {describe_flows(tally)}",
    explained_by=("scan", "dos", "bruteforce", "c2", "exfiltration"),
)
