"""Figures as the reasons of alerts give them."""

from edge_ids.decode.packets import ICMP, ICMP6, TCP, UDP

_PROTOCOLS = {TCP: "TCP", UDP: "UDP", ICMP: "ICMP", ICMP6: "ICMPv6"}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(milliseconds: float) -> str:
    seconds = milliseconds / 1000
    if seconds < 120:
        return f"{max(seconds, 0.1):.1f} s" if seconds < 3 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"


def size(count: float) -> str:
    if count >= 1e9:
        return f"{count / 1e9:,.1f} GB"
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:,.1f} kB"


def service(protocol: int, port: int) -> str:
    name = _PROTOCOLS.get(protocol, f"IP protocol {protocol}")
    return f"{name} port {port}" if protocol in (TCP, UDP) else name
