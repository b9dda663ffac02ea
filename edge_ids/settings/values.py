"""Parsers for single values, typed as text or as TOML. Each raises ValueError saying what it expects."""

import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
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
_UNIT_SECONDS = {
    unit: seconds
    for seconds, units in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        7 * 86_400: "w week weeks",
        30 * 86_400: "mo month months",
        365 * 86_400: "y year years",
    }.items()
    for unit in units.split()
}
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]{1,6}|,[0-9]{1,2})?) ?([a-z]*)"
_TIME = r"(?i:[0-9]{1,2}(:[0-9:]+ ?([ap]m)?| ?[ap]m))"
_WEEKDAY = r"(?i:(mon|tue|wed|thu|fri|sat|sun)[a-z]*)"
_LONGEST_DAYS = 3650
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
    if re.search("[\udc80-\udcff]", typed):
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
    typed = text(value)
    if typed.count(":") == 5:  # macOS and BSD leave out leading zeros
        typed = re.sub(r"\b(\w)\b", r"0\1", typed)
    if not re.fullmatch(r"(?:[0-9a-fA-F]{2}[-:.]?){5}[0-9a-fA-F]{2}", typed):
        raise ValueError(f"'{value}' is not a MAC address such as 02:00:5e:10:00:01")
    return bytes.fromhex(re.sub(r"[-:.]", "", typed))


def network_or_mac(value: object) -> Network | bytes:
    for parse in (mac, network):
        with suppress(ValueError):
            return parse(value)
    raise ValueError(f"'{value}' is not an address, a network or a MAC address")


def duration(value: object) -> float:
    """Seconds, from such as `90s`, `1h 30m` or `2 days`. A number alone is seconds."""
    typed = text(value).lower()
    amounts = re.findall(_AMOUNT, typed) if not re.sub(_AMOUNT, "", typed).strip() else []
    units = _UNIT_SECONDS | ({"": 1} if len(amounts) == 1 else {})
    if not amounts or any(unit not in units for _, unit in amounts):
        raise ValueError(f"'{value}' is no length of time; write it as 90s, 30m, 24h or 7d")
    seconds = sum(float(number.replace(",", ".")) * units[unit] for number, unit in amounts)
    if not 0 < seconds <= _LONGEST_DAYS * 86_400:
        raise ValueError(f"'{value}' is not above zero and within {_LONGEST_DAYS} days")
    return seconds


def since(value: object) -> int:
    """Milliseconds on the calendar, from such as `2h`, `last week`, `yesterday`, `Monday`, `18:00` or a date.

    What leaves out the day or the year means the latest such moment that has passed.
    """
    typed, now = re.sub(r"(?i)^(last|past) | ?ago$", "", text(value)), datetime.now()
    if re.fullmatch(r"[0-9]{1,3}", typed):
        raise ValueError(f"'{value}' lacks a unit; write it as {typed}h or {typed}d")
    if not typed.isdigit():
        with suppress(ValueError):
            length = duration(f"1 {typed}" if typed.isalpha() else typed)
            return round((now.timestamp() - length) * 1000)
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    for word, day in (("today", today), ("yesterday", today - timedelta(1))):
        typed = re.sub(word, f"{day:%Y-%m-%d}", typed, flags=re.IGNORECASE)
    if re.fullmatch(_TIME, typed):
        defaults = [today, today - timedelta(1)]
    elif re.fullmatch(f"{_WEEKDAY},? ?({_TIME})?", typed):  # dateutil takes the first from the default on
        defaults = [today - timedelta(days) for days in (6, 13)]
    else:
        defaults = [datetime(year, 1, 1) for year in (now.year, now.year - 1)]
    moment = _moment(typed, defaults[0]).timestamp()
    return round(1000 * (moment if moment <= now.timestamp() else _moment(typed, defaults[1]).timestamp()))


def until(value: object) -> int:
    """Milliseconds on the calendar, from a full date with or without a time. A day includes its end."""
    typed = text(value)
    early, late = _moment(typed, datetime(2000, 1, 1)), _moment(typed, datetime(2004, 3, 3, 23))
    if early.date() != late.date():  # it would mean another day each time that the settings are read
        raise ValueError(f"'{value}' lacks the year, month or day; write it as 2027-03-01 18:00")
    return round((early if early == late else early + timedelta(1)).timestamp() * 1000)


def _moment(typed: str, default: datetime) -> datetime:
    """In local time unless it names a zone. What it leaves out comes from `default`."""
    from dateutil.parser import parse

    # dateutil reads UTC+2 as POSIX does, as two hours behind.
    plain = re.sub(r"(?i)(UTC|GMT) ?(?=[-+])", "", typed)
    if re.match(r"[0-9]{4}", plain):
        day_first = [False]
    else:
        day_first = [True] if re.match(r"[0-9]+\.", plain) else [True, False]
    try:
        readings = {parse(plain, default=default, dayfirst=each, tzinfos=_zone) for each in day_first}
    except (ValueError, ArithmeticError):
        readings = set()
    if len(readings) > 1:
        raise ValueError(f"'{typed}' could begin with the day or the month; write it as 2027-03-01")
    if not readings or not 1970 < min(readings).year < 9999:
        raise ValueError(
            f"'{typed}' is no date or time; write it as 2027-03-01 18:00, or with +01:00 after it"
        )
    return readings.pop()


def _zone(name: str | None, offset: int | None) -> tzinfo | int | None:
    if name and offset is None and name not in time.tzname:
        raise ValueError(name)  # an abbreviation such as CST stands for several zones
    return UTC if offset == 0 else offset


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
