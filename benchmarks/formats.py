"""Packets and conversations of the public format captures, against Wireshark's."""

import csv
import io
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import EDGE_IDS, Bench, table

Conversation = tuple[str, frozenset[tuple[str, str]]]
_FIELDS = [
    f"{layer}.{end}{suffix}"
    for layer, suffix in (("ip", ""), ("ipv6", ""), ("tcp", "port"), ("udp", "port"))
    for end in ("src", "dst")
]


@dataclass(frozen=True)
class Comparison:
    packets: tuple[int, int]  # ours, then Wireshark's
    conversations: tuple[set[Conversation], set[Conversation]]

    @property
    def agrees(self) -> bool:
        return self.packets[0] == self.packets[1] and self.conversations[0] == self.conversations[1]


def _output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout  # a file without IP exits 1


def _tshark_conversations(path: Path) -> set[Conversation]:
    """Of the innermost TCP or UDP header, but not of one that an ICMP error quotes or that carries ARP."""
    options = ["-oip.defragment:false", "-oipv6.defragment:false", "-Tfields", "-Eoccurrence=l"]
    lines = _output("tshark", "-nr", path, *options, "-eframe.protocols", *(f"-e{name}" for name in _FIELDS))
    found = set()
    for protocols, *values in csv.reader(io.StringIO(lines), delimiter="\t"):
        fields, layers = dict(zip(_FIELDS, values, strict=True)), protocols.split(":")
        stack = [name for name in layers if name in ("ip", "ipv6", "tcp", "udp")]
        if stack and stack[-1] in ("tcp", "udp") and not {"icmp", "icmpv6", "arp"} & set(layers):
            network, transport = stack[-2:]
            ends = ((fields[f"{network}.{end}"], fields[f"{transport}.{end}port"]) for end in ("src", "dst"))
            found.add((transport, frozenset(ends)))
    return found


def compare(path: Path) -> Comparison:
    stats = json.loads(_output(EDGE_IDS, "replay", "--json", path).splitlines()[-1])["stats"]
    counted = int(_output("capinfos", "-TrcM", path).split()[-1])
    ours = {
        (name, frozenset([(row["src_ip"], row["src_port"]), (row["dest_ip"], row["dest_port"])]))
        for row in csv.DictReader(io.StringIO(_output(EDGE_IDS, "flows", path)))
        for name in ("tcp", "udp")
        if float(row[f"is_{name}"])
    }
    return Comparison((stats["decoder"]["pkts"], counted), (ours, _tshark_conversations(path)))


def against_wireshark(bench: Bench) -> str:
    """Packets and TCP and UDP conversations of each format capture, against capinfos and tshark."""
    results = {path.name: compare(path) for path in sorted(bench.public("captures/formats").glob("*/*"))}
    agreeing = [result for result in results.values() if result.agrees]
    groups = {f"{len(agreeing)} captures that agree": agreeing}
    groups |= {f"`{name}`": [result] for name, result in results.items() if not result.agrees}
    rows = [
        [
            title,
            *(f"{sum(result.packets[side] for result in group):,}" for side in (0, 1)),
            *(sum(len(result.conversations[side]) for result in group) for side in (0, 1)),
        ]
        for title, group in groups.items()
    ]
    return table(["Captures", "Packets read", "`capinfos`", "Conversations", "`tshark`"], rows)
