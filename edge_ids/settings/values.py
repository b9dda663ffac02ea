"""Parsers for single values, typed as text or as TOML. Each raises ValueError saying what it expects."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

from edge_ids.batch.addresses import Network

T = TypeVar("T")

MAX_LIST_ITEMS = 1000
_SENSITIVITIES = {"low": 0.5, "normal": 1.0, "medium": 1.0, "high": 2.0}
_SWITCHES = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
_SCHEME_USES_TLS = {"mqtt": False, "tcp": False, "mqtts": True, "ssl": True, "tls": True}


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class BrokerUrl(Address):
    tls: bool
    username: str | None


def key(name: str) -> str:
    return re.sub(r"[-\s]", "_", name.strip().lower())


def suggestion(name: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among the known ones."""
    known = list(known)
    close = get_close_matches(name, known, 1)
    return f"did you mean '{close[0]}'?" if close else f"use one of {', '.join(known)}."


def text(value: object) -> str:
    if isinstance(value, list | dict):
        raise ValueError("give one value, not a list or a section")
    typed = str(value).strip()
    if "\ufffd" in typed:
        raise ValueError("it holds a letter in another encoding; save the file as UTF-8")
    if not typed.isprintable():
        raise ValueError("it holds an invisible character; retype it, in single quotes if it has backslashes")
    return typed


def path(value: object) -> Path:
    typed = Path(text(value))
    try:
        return typed.expanduser()
    except RuntimeError:
        raise ValueError(f"the home folder in '{typed}' is unknown; give the full path") from None


def switch(value: object) -> bool:
    if (state := _SWITCHES.get(text(value).lower())) is None:
        raise ValueError(f"'{value}' is neither true nor false")
    return state


def whole_number(low: int, high: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", typed := text(value)) or not low <= int(typed) <= high:
            raise ValueError(f"'{value}' is not a whole number from {low} to {high}")
        return int(typed)

    return parse


port = whole_number(1, 65_535)


def sensitivity(value: object) -> float:
    typed = text(value).lower()
    if typed in _SENSITIVITIES:
        return _SENSITIVITIES[typed]
    if not re.fullmatch(r"[0-9]*[.,]?[0-9]+", typed) or not 0.1 <= float(typed.replace(",", ".")) <= 10:
        raise ValueError(f"'{value}' is not low, normal, high or a number from 0.1 to 10")
    return float(typed.replace(",", "."))


def network(value: object) -> Network:
    try:
        return ip_network(text(value), strict=False)
    except ValueError:
        raise ValueError(f"'{value}' is not an address or a network such as 192.168.1.0/24") from None


def mac(value: object) -> bytes:
    digits = re.sub(r"[-:.]", "", text(value))
    if not re.fullmatch(r"[0-9a-fA-F]{12}", digits):
        raise ValueError(f"'{value}' is not a MAC address such as 02:00:5e:10:00:01")
    return bytes.fromhex(digits)


def name(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", typed := text(value)):
        raise ValueError(f"'{value}' is not a name of up to 64 letters, digits, '.', '-' and '_'")
    return typed


def topic(value: object) -> str:
    return "/".join(map(name, text(value).strip("/").split("/")))


def several(parse: Callable[[object], T]) -> Callable[[object], tuple[T, ...]]:
    """A list, or one text with commas, semicolons or spaces between the items."""

    def parse_all(value: object) -> tuple[T, ...]:
        entries = value if isinstance(value, list | tuple) else [value]
        items = [item for entry in entries for item in re.findall(r"[^\s,;]+", text(entry))]
        if len(items) > MAX_LIST_ITEMS:
            raise ValueError(f"{len(items)} items are over the limit of {MAX_LIST_ITEMS}")
        return tuple(dict.fromkeys(map(parse, items)))

    return parse_all


def listen_address(value: object) -> Address:
    host, _, number = text(value).rpartition(":")
    try:
        address = ip_address("127.0.0.1" if host in ("", "localhost") else host.strip("[]"))
    except ValueError:
        raise ValueError(f"'{value}' is not a port, or an address and port such as 0.0.0.0:9464") from None
    return Address(str(address), port(number))


def broker_url(value: object) -> BrokerUrl:
    # The value is never quoted back: it may hold a password.
    typed = text(value)
    malformed = ValueError("give the broker as mqtt://HOST[:PORT], or mqtts://HOST[:PORT] for TLS")
    try:
        url = urlsplit(typed if "://" in typed else f"mqtt://{typed}")
        number, host = url.port, (url.hostname or "").encode("idna").decode()
    except ValueError:
        raise malformed from None
    if url.password is not None:
        raise ValueError("a password in the URL would leak; put it in a file named by mqtt_password_file")
    extras = url.path.strip("/") or url.query or url.fragment
    if url.scheme not in _SCHEME_USES_TLS or not host or " " in host or number == 0 or extras:
        raise malformed
    tls = _SCHEME_USES_TLS[url.scheme] or ("://" not in typed and number == 8883)
    return BrokerUrl(host, number or (8883 if tls else 1883), tls, unquote(url.username or "") or None)
