"""Guessing passwords."""

from edge_ids.incidents.attack_class import AttackClass, Shape, Signature
from edge_ids.incidents.clues import CLOSED, Clues, has
from edge_ids.incidents.scopes import Scope
from edge_ids.incidents.spread import is_spread
from edge_ids.incidents.techniques import BRUTE_FORCE


def _hangs_up(clues: Clues) -> bool:
    """A guesser hangs up and calls again. Logins that all stay open are the start of something else."""
    return bool(has(clues, CLOSED).any())


BRUTEFORCE = AttackClass(
    "bruteforce",
    Signature(9_000_004, "Password guessing", "Attempted User Privilege Gain", 1, BRUTE_FORCE),
    shapes=(
        Shape(Scope.SOURCE, lambda clues: _hangs_up(clues) and is_spread(clues, "dst_ip")),
        Shape(Scope.PAIR, _hangs_up),
    ),
    internet_noise=True,
)
