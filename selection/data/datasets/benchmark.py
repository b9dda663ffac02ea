"""What there is to know about one benchmark."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from edge_ids.batch.arrays import Array, Columns
from edge_ids.decode.packets import ICMP, ICMP6, TCP, UDP
from edge_ids.features.flow import flow_features
from selection.data.tables.cells import TableBatch, Texts
from selection.data.tables.files import Part

_PROTOCOLS = {"tcp": TCP, "udp": UDP, "icmp": ICMP, "ipv6-icmp": ICMP6}
_NOT_IP = ("arp", "rarp", "llc", "")
_OTHER_PROTOCOL = 255
_GROUP = re.compile(r"(22[4-9]|23\d)\.|ff\w\w:|(192\.168|255\.255)\.\d+\.255", re.IGNORECASE)


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str  # "sha256:", "git-blob:" or, for the table in a zip, "member-sha256:"; then hex

    @property
    def file_name(self) -> str:
        return self.url.rsplit("/", 1)[-1]


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """Columns are named by their keys, after `aliases`."""

    title: str
    home_page: str
    credit: str = ""
    terms: str = ""
    downloads: Sequence[Download] = ()

    marks: Sequence[str]  # columns that every layout has
    aliases: Mapping[str, str] = field(default_factory=dict)
    headerless: Mapping[int, Sequence[str]] = field(default_factory=dict)  # column names, by width
    # With the reason; beyond those that any table's are checked for.
    not_features: Mapping[str, str] = field(default_factory=dict)
    extracts: Sequence[str] = ()  # parts of file names that mark an extract of another file
    official_test_rows: int | None = None  # tells the test file from the training file, whatever their names

    label_columns: Sequence[str] = ("label",)  # the first that a file has is its label
    labels: Callable[[TableBatch], Texts] | None = None  # each row's class, where it is not simply the label
    class_of_file: Callable[[Part], str] | None = None  # for a file that has no label

    counter_columns: str = ""  # what `counters` reads beside the marks, if it is there; separated by spaces
    # As the meter would hold them; NaN where it would see no flow.
    counters: Callable[[TableBatch], Columns] = lambda _: {}
    live: str = ""  # the catalogue's features that those counters truly give; separated by spaces


def protocol_numbers(names: Texts) -> Array:
    """NaN for what is not IP, of which the meter makes no flows."""
    numbers = [_PROTOCOLS.get(name.casefold(), _OTHER_PROTOCOL) for name in names.values]
    return np.where(names.among(*_NOT_IP), np.nan, np.array(numbers)[names.codes])


def zeek_flags(states: Texts, protocol: Array) -> Columns:
    """What the connection states of Zeek, once called Bro, say about TCP's flags."""
    flags = {
        "rst": ("rej", "rsto", "rstr", "rstos0", "rstrh"),
        "only_syn": ("s0",),
        "refused": ("rej",),
        "handshake": ("sf", "s1", "s2", "s3", "rsto", "rstr"),
    }
    return {flag: states.among(*names) & (protocol == TCP) for flag, names in flags.items()}


def port_numbers(batch: TableBatch, column: str, protocol: Array) -> Array:
    """0 but for TCP and UDP: for ICMP, Argus writes type, code or nothing in a port's place."""
    return np.where(np.isin(protocol, (TCP, UDP)), batch.numbers(column), 0)


def is_multicast(addresses: Texts) -> Array:
    """Sent to a group or to all. The benchmarks' networks are /24, so an address in .255 is a broadcast."""
    flags: Array = np.array([bool(_GROUP.match(address)) for address in addresses.values], bool)[
        addresses.codes
    ]
    return flags


def times(seconds: Array) -> Columns:
    """A duration as the meter's two times, in whole milliseconds."""
    return {"first_seen": np.zeros(len(seconds)), "last_seen": np.round(seconds * 1000)}


def computable_features(names: Sequence[str], counters: Columns) -> Columns:
    """Those of the named features that the counters give. A benchmark may also state one outright."""
    features = {}
    for name in names:
        with suppress(KeyError):
            features[name] = counters[name] if name in counters else flow_features([name], counters)[:, 0]
    return features
