"""Names for devices as people write them: a TOML table, or text such as `192.168.1.5=Front door`."""

from collections.abc import Iterator

from edge_ids.batch.addresses import Network
from edge_ids.settings import values

MAX_NAMES = 4096
MAX_LETTERS = 64


def device_names(value: object) -> tuple[tuple[Network | bytes, str], ...]:
    names: dict[Network | bytes, str] = {}
    for entry in value if isinstance(value, list | tuple) else [value]:
        for left, right in _table_pairs(entry) if isinstance(entry, dict) else _text_pairs(entry):
            device, name = _named(left, right)
            if names.setdefault(device, name) != name:
                raise ValueError(f"one device is named both '{names[device]}' and '{name}'; remove one")
            if len(names) > MAX_NAMES:
                raise ValueError(f"there are over {MAX_NAMES} names")
    return tuple(names.items())


def _table_pairs(table: dict[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):  # TOML reads the unquoted key 192.168.1.5 as four nested tables
            yield from _table_pairs(value, f"{prefix}{key}.")
        else:
            yield values.text(prefix + key), values.text(value)


def _text_pairs(entry: object) -> Iterator[tuple[str, str]]:
    for pair in filter(str.strip, values.text(entry).split(";")):
        left, equals, right = pair.partition("=")
        if not equals or "=" in right:
            raise ValueError(f"'{pair}' is not MAC=NAME or ADDRESS=NAME; put ';' between several")
        yield left.strip(), right.strip()


def _named(left: str, right: str) -> tuple[Network | bytes, str]:
    """The name may stand on either side."""
    for typed, name in ((left, right), (right, left)):
        try:
            device = values.network_or_mac(typed)
        except ValueError:
            continue
        if not isinstance(device, bytes) and device.num_addresses > 1:
            raise ValueError(f"'{typed}' is a network; give the address of one device")
        if not 0 < len(name) <= MAX_LETTERS:
            raise ValueError(f"the name of {typed} needs 1 to {MAX_LETTERS} letters")
        return device, name
    raise ValueError(f"neither '{left}' nor '{right}' is a MAC or an address")
