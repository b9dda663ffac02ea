"""`replay` beside other tools that read the same files, and its memory under attack."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks.harness import EDGE_IDS, Bench, Command, run_once, table
from benchmarks.shapes import SHAPES, capture

NFSTREAMER = (sys.executable, "-m", "benchmarks.stock")
_SURICATA = ("suricata", "-k", "none", "-l", ".")  # generated packets have no TCP checksums
_MAY_REFUSE = ("sh", "-c", '"$@" || [ $? = 1 ]', "sh")  # 0.1.0 reads a file of only ARP, and then exits 1
PEERS: dict[str, Callable[[Path | str], Command]] = {
    "Suricata": lambda path: [*_SURICATA, "-S", os.devnull, "-r", path],
    "Argus": lambda path: ["argus", "-X", "-r", path, "-w", "flows"],
    "nfpcapd": lambda path: ["nfpcapd", "-r", path, "-w", "."],
}
_GENERATED = (
    "large",
    "mixed",
    "flood",
    "huge",
    "hosts",
    "ipv6",
    "week",
    "dns",
    "tls",
    "arp",
    "devices",
    "small",
)


def _through_zcat(command: Command, path: Path) -> Command:
    """The peers read no gzip, and Suricata no pipe."""
    return ["sh", "-c", 'zcat "$0" > plain.pcap && exec "$@"', path, *command]


def against_peers(bench: Bench) -> str:
    """CPU time and peak memory of `replay` and its peers, on each traffic shape."""
    rows = []
    for name in (*_GENERATED, *("real", "gzip") * bool(bench.data)):
        path = capture(bench, name)
        run_once(["cat", path])  # into the page cache
        ours = bench.measure([EDGE_IDS, "replay", path])
        commands = [
            _through_zcat(peer("plain.pcap"), path) if name == "gzip" else peer(path)
            for peer in PEERS.values()
        ]
        if bench.older:
            commands.append(["env", f"PYTHONPATH={bench.older}", *_MAY_REFUSE, EDGE_IDS, "replay", path])
        cells = [
            f"**{usage.seconds / ours.seconds:.1f}x** ({usage})" for usage in map(bench.measure, commands)
        ]
        rows.append([SHAPES[name].title, ours, *cells])
        click.echo(rows[-1], err=True)
    return table(["Traffic", "`replay`", *PEERS, *["The older version"] * bool(bench.older)], rows)


def memory(bench: Bench) -> str:
    """Peak memory of `replay` on 1M and 10M packets of spoofed floods and scans."""
    names = ("attacks-1m", "attacks-10m")
    usages = [bench.measure([EDGE_IDS, "replay", capture(bench, name)]) for name in names]
    rows = [
        [SHAPES[name].title, usage, f"{usage.megabytes / usages[0].megabytes:.0%}"]
        for name, usage in zip(names, usages, strict=True)
    ]
    return table(["Packets", "`replay`", "Memory against 1M"], rows)
