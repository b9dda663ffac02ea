"""Ignore rules as people write them: TOML tables, or text such as `src=192.168.1.5 class=scan`."""

import math
import re
from collections.abc import Callable
from itertools import product
from typing import Any

from edge_ids.incidents.classes import ATTACK_CLASSES
from edge_ids.incidents.policy import IgnoreRule
from edge_ids.settings import values

MAX_RULES = 1000


def attack_class(value: object) -> str:
    typed = values.text(value)
    return typed.lower() if typed.lower() in ATTACK_CLASSES else typed


PARTS: dict[str, Callable[[object], Any]] = {
    "src": values.network,
    "dest": values.network,
    "host": values.network,
    "mac": values.mac,
    "port": values.port,
    "class": attack_class,
    "until": values.until,
}


def rules(value: object) -> tuple[IgnoreRule, ...]:
    parsed: list[IgnoreRule] = []
    for entry in value if isinstance(value, list | tuple) else [value]:
        if isinstance(entry, dict):
            written = [list(entry.items())]
        else:
            written = [_parts_of(rule) for rule in values.text(entry).split(";") if rule.strip()]
        for parts in written:
            parsed += _expand(parts, room=MAX_RULES - len(parsed))
    return tuple(parsed)


def _parts_of(rule: str) -> list[tuple[str, Any]]:
    bare, *named = re.split(r"([A-Za-z_]+)\s*=", rule)
    parts = list(zip(named[::2], named[1::2], strict=True))
    if bare.strip():
        is_mac = re.match(r"\s*(\w\w[:-]){5}\w\w($|[\s,])", bare)
        parts.append(("mac" if is_mac else "host", bare))
    return parts


def _expand(parts: list[tuple[str, Any]], room: int) -> list[IgnoreRule]:
    """One rule for each combination, where parts list several values."""
    choices: dict[str, tuple[Any, ...]] = {}
    for typed, value in parts:
        part = values.key(typed)
        if part not in PARTS:
            raise ValueError(f"a rule has no part '{typed}'; {values.suggestion(part, PARTS)}")
        if part in choices:
            raise ValueError(f"a rule names '{part}' twice; list its values with commas")
        if part == "until":  # one value, which may hold spaces and commas
            choices[part] = (values.until(values.text(value).rstrip(",")),)
        else:
            choices[part] = values.several(PARTS[part])(value)
        if not choices[part]:
            raise ValueError(f"a rule's '{part}' is empty; give it a value or remove it")
    if not choices.keys() - {"until"}:
        matching = ", ".join(part for part in PARTS if part != "until")
        raise ValueError(f"an empty rule would silence every alert; give it one of {matching}")
    if math.prod(map(len, choices.values())) > room:
        raise ValueError(f"there are over {MAX_RULES} rules; join addresses into networks")
    fields = ["attack_class" if part == "class" else part for part in choices]
    return [IgnoreRule(**dict(zip(fields, choice, strict=True))) for choice in product(*choices.values())]
