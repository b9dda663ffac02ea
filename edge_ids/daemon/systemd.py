"""Tells systemd how the service is."""

import os
import socket
from contextlib import suppress


def notify(*assignments: str) -> None:
    """sd_notify(3). Does nothing outside systemd."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        target = "\0" + address[1:] if address.startswith("@") else address
        # A message that is lost is sent again in a second.
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto("\n".join(assignments).encode(errors="replace"), socket.MSG_DONTWAIT, target)
