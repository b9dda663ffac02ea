"""What pings carry, and the ICMP errors that betray a search for IPv6 hosts."""

import binascii
import re
import zlib
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.batch.hashing import hash_host, hash_pair
from edge_ids.decode.packets import ICMP, ICMP6, Packets
from edge_ids.decode.traffic import Traffic
from edge_ids.facts.fact import Fact, Headers
from edge_ids.facts.reader import MessageReader

_REQUESTS, _REPLIES = ((ICMP, 8), (ICMP6, 128)), ((ICMP, 0), (ICMP6, 129))
_PARAMETER_PROBLEM, _UNKNOWN_OPTION = (ICMP6, 4), 2
_IS_READ = np.zeros((256, 256), bool)
_IS_READ[tuple(zip(*_REQUESTS, *_REPLIES, _PARAMETER_PROBLEM, strict=True))] = True
_ALL_NODES = bytes.fromhex("ff02" + 27 * "0" + "1")
_STAMP_BYTES = 24  # where ping programs put a time and their own number
_LONGEST_PATTERN, _LEAST_PADDED_TEXT = 16, 9
_COMPARED_BYTES = 32  # hosts may cut a reply short, but not to less than this
_NOT_TEXT, _NUMBERS = re.compile(rb"[^\t\n\r\x20-\x7e]"), re.compile(rb"[\d .:-]{0,24}")
_HEXADECIMAL = re.compile(rb"(?:[0-9a-fA-F]{2})+")
_COUNTING, _ALPHABET = bytes(range(256)) * 2, b"abcdefghijklmnopqrstuvw" * 13


class Content(Enum):
    FILLER = "filler"  # a pattern that carries nothing
    MESSAGE = "message"  # text, plain or encoded, or a pattern that the user gave to `ping -p`
    OPAQUE = "opaque"  # compressed, encrypted or random


class Echo(Fact, frozen=True, gc=False):
    is_reply: bool
    content: Content
    start_checksum: int
    piece_checksums: tuple[int, ...]  # of each quarter, which tells a counter in a fixed text from new text


class Provoked(Fact, frozen=True, gc=False):
    """The sender objects to a faulty packet that `headers.dst_ip` sent to all IPv6 hosts of the link."""


class IcmpReader(MessageReader):
    source_share = 128

    def pick(self, traffic: Traffic, rows: Packets) -> Array:
        picked: Array = _IS_READ[rows["protocol"], rows["icmp_type"]] & (rows["payload_size"] > 0)
        picked &= rows["uncounted"] == 0
        return picked

    def sources(self, traffic: Traffic, rows: Packets) -> Array:
        return hash_pair(hash_host(rows, "src_ip"), hash_host(rows, "dst_ip"))

    def parse(self, headers: Headers, body: bytes) -> Iterator[Fact]:
        kind, payload = body[0], body[8:]
        if (headers.protocol, kind) == _PARAMETER_PROBLEM:
            if body[1] == _UNKNOWN_OPTION and payload[24:40] == _ALL_NODES:
                yield Provoked(headers)
        elif len(payload) >= min(headers.payload_size, _COMPARED_BYTES):
            yield Echo(headers, (headers.protocol, kind) in _REPLIES, *_describe(payload[:256]))


@lru_cache(256)
def _describe(payload: bytes) -> tuple[Content, int, tuple[int, ...]]:
    content, start = _content(payload), zlib.crc32(payload[:_COMPARED_BYTES])
    if content is Content.FILLER:
        return content, start, ()
    if (pattern := _pattern(payload[_STAMP_BYTES:])) and any(pattern):
        return Content.MESSAGE, start, (zlib.crc32(pattern),)
    payload = payload.rstrip(b"\0")
    step = max(-(-len(payload) // 4), 4)
    return content, start, tuple(zlib.crc32(payload[at : at + step]) for at in range(0, len(payload), step))


def _pattern(rest: bytes) -> bytes | None:
    periods = range(2, _LONGEST_PATTERN + 1) if len(rest) >= 2 * _LONGEST_PATTERN else ()
    return next((rest[:period] for period in periods if rest[period:] == rest[:-period]), None)


def _content(payload: bytes) -> Content:
    rest, unpadded = payload[_STAMP_BYTES:], payload.rstrip(b"\0")
    if payload.lower() in _ALPHABET or _NUMBERS.fullmatch(unpadded):
        return Content.FILLER
    if rest in _COUNTING or rest.lower() in _ALPHABET or len(set(rest)) == 1:
        # Short text, perhaps padded, lies where a time stamp would. A short stamp may be text by chance.
        start = unpadded[:_STAMP_BYTES]
        if len(start) < min(len(payload), _LEAST_PADDED_TEXT):
            return Content.FILLER
        is_text = not _NOT_TEXT.search(start) and len(set(start)) > (len(start) > 4)
        return Content.MESSAGE if is_text and len(unpadded) <= _STAMP_BYTES else Content.FILLER
    if _HEXADECIMAL.fullmatch(payload):
        return Content.MESSAGE if _is_text(bytes.fromhex(payload.decode())) else Content.OPAQUE
    if payload.isalnum():  # base64, or the new letters and digits that icmplib puts in every ping
        decoded = binascii.a2b_base64(payload[: len(payload) // 4 * 4])
        return Content.MESSAGE if _is_text(decoded) else Content.FILLER
    return Content.MESSAGE if _is_text(unpadded) or _is_text(rest) else Content.OPAQUE


def _is_text(payload: bytes) -> bool:
    """Six in ten random bytes are not text, but a few may be by chance."""
    return len(_NOT_TEXT.findall(payload)) < (0.3 if len(payload) >= 40 else 0.1) * len(payload)
