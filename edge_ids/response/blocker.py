"""Places the blocks that the daemon asks for, after checking them itself.

systemd starts it for each request, with CAP_NET_ADMIN and the caller's connection as standard input and
output. A request is one line of JSON, and so is the reply. It can add blocks, and never lifts one.
"""

import re
import socket
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

import msgspec

from edge_ids.errors import EdgeIdsError
from edge_ids.response import firewall
from edge_ids.response.guard import Guard, spared_by
from edge_ids.settings import Settings, values
from edge_ids.site.store.decisions import MAX_BLOCKS, Block

SOCKET = Path("/run/edge-ids-block.sock")
MAX_REQUEST_BYTES = 1 << 20
_CAP_NET_ADMIN = 12
_PATIENCE_SECONDS = 30


class Request(msgspec.Struct, frozen=True):
    new: Annotated[list[Block], msgspec.Meta(max_length=MAX_BLOCKS)]
    # Placed only if the table is gone, as after a restart. So a block that was just lifted stays lifted.
    standing: Annotated[list[Block], msgspec.Meta(max_length=MAX_BLOCKS)]
    # These two are from the daemon's settings, which flags and variables may have added to.
    spared: dict[str, str] = {}
    watched: tuple[str, ...] = ()


class Reply(msgspec.Struct, frozen=True):
    verdicts: list[Block | str] = []  # for each new block: as it was placed, or why it was not
    failure: str = ""


def grant(request: Request, settings: Settings) -> Reply:
    try:
        lost = [] if firewall.is_set_up() else request.standing
        if not request.new and not lost:
            return Reply()
        guard = Guard(request.spared | spared_by(settings), {*request.watched, *settings.interface})
        verdicts = [guard.objection(block) or block for block in map(guard.aimed, request.new)]
        allowed = [block for block in lost if not guard.objection(block)]
        if allowed := allowed + [each for each in verdicts if isinstance(each, Block)]:
            firewall.place(allowed)
    except (EdgeIdsError, OSError) as error:
        return Reply(failure=str(error))
    return Reply(verdicts)


def answer(line: bytes, settings: Settings) -> bytes:
    try:
        request = msgspec.json.decode(line, type=Request)
        for block in (*request.new, *request.standing):
            if block.address:
                ip_address(block.address)
            if block.mac or not block.address:
                values.mac(block.mac)
    except (ValueError, msgspec.DecodeError) as error:
        return msgspec.json.encode(Reply(failure=f"The request to block is malformed: {error}."))
    return msgspec.json.encode(grant(request, settings))


def ask(request: Request, settings: Settings) -> Reply:
    """A daemon that was started by hand as root has the right itself, and needs no other process."""
    if _may_change_firewall():
        return grant(request, settings)
    try:
        with socket.socket(socket.AF_UNIX) as channel, channel.makefile("rb") as lines:
            channel.settimeout(_PATIENCE_SECONDS)
            channel.connect(str(SOCKET))
            channel.sendall(msgspec.json.encode(request) + b"\n")
            return msgspec.json.decode(lines.readline(MAX_REQUEST_BYTES), type=Reply)
    except (OSError, msgspec.DecodeError):
        return Reply(failure="The blocker does not answer; see: systemctl status 'edge-ids-block*'")


def _may_change_firewall() -> bool:
    found = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text(errors="replace"))
    return bool(found and int(found[1], 16) >> _CAP_NET_ADMIN & 1)
