"""Signs of a command shell in plain TCP. A fact keeps no more of a command than its first word."""

import re
from enum import Enum

import numpy as np

from edge_ids.batch.arrays import mask_of
from edge_ids.decode.packets import TCP
from edge_ids.facts.budget import ParsingBudget
from edge_ids.facts.fact import Fact
from edge_ids.facts.reader import FrameColumns, senders

_COMMANDS = """
    whoami id ls pwd uname hostname cat cd ps ifconfig ip netstat sudo su python python3 which find wget curl
    chmod mkdir rm echo history dir ipconfig systeminfo tasklist net type powershell certutil
"""
_GREETINGS = (
    b"Microsoft Windows [Version",
    b"Microsoft Windows XP [Version",
    b"Windows PowerShell",
    b"PS C:\\",
    b"bash: no job control",
    b"bash: cannot set terminal",
    b"sh: no job control",
    b"sh: 0: can't access tty",
    b"/bin/sh: 0: can't access tty",
    b"/bin/sh: can't access tty",
)
# A library that loads itself begins with instructions that also spell "MZ", for 32 and for 64 bits.
_PROGRAMS = (b"\x7fELF", b"MZ\xe8\0\0\0\0", b"MZARUH")
_LINE = re.compile(rb"(%s)(?: [ -~]*)?\r?\n" % "|".join(_COMMANDS.split()).encode())
_USER = re.compile(rb"uid=\d+\(")  # as `id` prints it, and no form or directory does
_LONGEST_LINE, _CONNECTION_SHARE = 300, 32
_STARTS = np.array([*_COMMANDS.encode().split(), *_GREETINGS, *_PROGRAMS, _USER.pattern], "S2")
_MAY_START = mask_of(_STARTS.view("<u2"))


class Sign(Enum):
    COMMAND = "command"
    GREETING = "greeting"  # what a shell says as it starts, or about its user
    PROGRAM = "program"


class ShellSign(Fact, frozen=True, gc=False):
    sign: Sign
    command: str = ""


class ShellReader:
    def __init__(self) -> None:
        self._budget = ParsingBudget(_CONNECTION_SHARE)

    @property
    def skipped(self) -> int:
        return 0  # what is over the budget is bulk text that merely begins alike

    def read(self, batch: FrameColumns) -> list[Fact]:
        places, heads = batch.heads
        places = places.compress(_MAY_START.take(heads))
        if not len(places := places.compress(batch.protocol.take(places) == TCP)):
            return []
        rows = batch.traffic.frames.take(places)
        admitted = self._budget.admit(senders(rows) + rows["src_port"] + rows["dst_port"], rows["time"]) > 0
        signs = list(map(_sign, batch.bodies(rows.compress(admitted))))
        found = np.flatnonzero([sign is not None for sign in signs])
        told = zip(batch.headers(places[admitted][found]), filter(None, signs), strict=True)
        return [ShellSign(headers, *sign) for headers, sign in told]


def _sign(payload: bytes) -> tuple[Sign, str] | None:
    if payload.startswith(_PROGRAMS):
        return Sign.PROGRAM, ""
    if payload.startswith(_GREETINGS) or _USER.match(payload):
        return Sign.GREETING, ""
    line = _LINE.fullmatch(payload) if len(payload) <= _LONGEST_LINE else None
    return (Sign.COMMAND, line[1].decode()) if line else None
