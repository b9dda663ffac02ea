"""Frames with real payloads, quickly enough to make them by the hundred thousand. Hosts are numbers."""

import ssl
import struct
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from edge_ids.decode.packets import ACK, FIN, PSH, SYN, TCP, UDP

_HOME, _ROUTER = 10 << 24, 1
_START_SECONDS = 1_767_268_800
_SERVER_NAME = b"h000000.vendor000.example"


def _mac(host: int) -> bytes:
    return struct.pack("!HI", 0x0200, host if host < 1 << 24 else _ROUTER)


def _frame(src: int, dst: int, protocol: int, body: bytes, number: int) -> bytes:
    header = struct.pack(
        "!BxHHxxBBxxII", 0x45, 20 + len(body), number % 65_536, 64, protocol, _HOME + src, _HOME + dst
    )
    return _mac(dst) + _mac(src) + b"\x08\0" + header + body


def _segments(
    client: int, server: int, ports: tuple[int, int], script: Iterable[tuple[bool, int, bytes]], start: int
) -> list[bytes]:
    """Each line of the script says whether the server sends, with which flags, and what."""
    frames, sent, ends = [], [start, start], (client, server)
    for back, flags, payload in script:
        numbers = sent[back], sent[not back] * (flags & ACK > 0)
        header = struct.pack("!HHIIBBH4x", ports[back], ports[not back], *numbers, 0x50, flags, 64_000)
        frames.append(_frame(ends[back], ends[not back], TCP, header + payload, sent[back] + len(frames)))
        sent[back] += len(payload) + (flags & (SYN | FIN) > 0)
    return frames


def syn(client: int, server: int, src_port: int, dst_port: int) -> bytes:
    return _segments(client, server, (src_port, dst_port), [(False, SYN, b"")], client % 65_521 * src_port)[0]


def datagram(src: int, dst: int, src_port: int, dst_port: int, payload: bytes, number: int = 0) -> bytes:
    return _frame(
        src, dst, UDP, struct.pack("!HHH2x", src_port, dst_port, 8 + len(payload)) + payload, number
    )


def chat(
    client: int, server: int, src_port: int, dst_port: int, said: bytes, answer: bytes, turn: int
) -> list[bytes]:
    """One exchange within a connection that stays open."""
    script = [(False, PSH | ACK, said), (True, PSH | ACK, answer), (False, ACK, b"")]
    return _segments(client, server, (src_port, dst_port), script, 1_000 * turn)


def lookup(client: int, name: str, address: int, number: int) -> list[bytes]:
    question = b"".join(bytes([len(label)]) + label for label in name.encode().split(b".")) + b"\0\0\1\0\1"
    query = struct.pack("!HHH6x", number % 65_536, 0x0100, 1) + question
    answer = struct.pack("!HHHH4x", number % 65_536, 0x8180, 1, 1) + question
    answer += struct.pack("!HHHIHI", 0xC00C, 1, 1, 300, 4, _HOME + address)
    port = 1024 + number % 60_000
    return [
        datagram(client, _ROUTER, port, 53, query, number),
        datagram(_ROUTER, client, 53, port, answer, number),
    ]


def arp_exchange(asker: int, owner: int) -> list[bytes]:
    def message(operation: int, src: int, dst: int, to: bytes) -> bytes:
        body = struct.pack(
            "!HHBBH6sI6sI", 1, 0x0800, 6, 4, operation, _mac(src), _HOME + src, to, _HOME + dst
        )
        return (to if any(to) else b"\xff" * 6) + _mac(src) + b"\x08\x06" + body

    return [message(1, asker, owner, bytes(6)), message(2, owner, asker, _mac(asker))]


@cache
def _client_hello() -> bytes:
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(
            ssl.MemoryBIO(), sent, False, _SERVER_NAME
        ).do_handshake()
    return sent.read()


def handshake(client: int, server: int, number: int, noise: bytes) -> list[bytes]:
    """A whole TLS 1.3 connection, in which `noise` stands for all that is encrypted."""
    hello = _client_hello().replace(
        _SERVER_NAME, b"h%06d.vendor%03d.example" % (server % 10**6, server % 500)
    )
    chosen = b"\3\3" + noise[:32] + b"\0\x13\x01\0" + b"\0\6\0\x2b\0\2\3\4"
    accepted = struct.pack("!BHHI", 22, 0x0303, 4 + len(chosen), 2 << 24 | len(chosen)) + chosen
    secret = struct.pack("!BHH", 23, 0x0303, len(noise)) + noise
    script = [(False, SYN, b""), (True, SYN | ACK, b""), (False, ACK, b""), (False, PSH | ACK, hello)]
    script += [(True, PSH | ACK, accepted + secret), (False, PSH | ACK, secret), (True, PSH | ACK, secret)]
    script += [(False, FIN | ACK, b""), (True, FIN | ACK, b""), (False, ACK, b"")]
    return _segments(client, server, (1024 + number % 60_000, 443), script, number * 7_919 % (1 << 31))


def write_frames(path: Path, frames: Iterable[bytes], microseconds_apart: int) -> None:
    with path.open("wb") as file:
        file.write(struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 262_144, 1))
        for number, frame in enumerate(frames):
            seconds, fraction = divmod(number * microseconds_apart, 10**6)
            file.write(struct.pack("<4I", _START_SECONDS + seconds, fraction, len(frame), len(frame)) + frame)
