"""The classic BPF program that deals each packet to the ring, which is number 0, or to a counter.

It runs before the kernel has put the link header back, so it reads from the IP header on.
"""

from collections.abc import Mapping

import numpy as np

from edge_ids.batch.arrays import Array
from edge_ids.capture.filtering import QUIC_LONG_HEADER, READ_STARTS, TLS_HANDSHAKE
from edge_ids.capture.folding import Likeness
from edge_ids.capture.libpcap import INSTRUCTION

# The operations and the special offsets of linux/filter.h.
_LOAD, _RECALL, _STORE, _TO_X, _XOR_X, _AND, _SHIFT = 0x20, 0x60, 0x02, 0x07, 0xAC, 0x54, 0x74
_IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x15, 0x45, 0x06
_IP_HEADER, _ETHER_TYPE, _VLAN_TAG, _HAS_VLAN = 0xFFF0_0000, 0xFFFF_F000, 0xFFFF_F02C, 0xFFFF_F030
_VLAN_CELL, _GLANCE_CELL = 0, 1
_GLANCED = 0, 20  # two words that tell most packets from most likenesses
_NEXT = -1  # as a jump: on to the next likeness

_Instruction = tuple[int, int, int, int]


def dealing_program(likenesses: Mapping[int, Likeness]) -> Array:
    """`likenesses` by the number of their counter."""
    program: list[_Instruction] = [
        *(_do(_LOAD, _HAS_VLAN), (_IF_EQUAL, 2, 0, 0), _do(_LOAD, _VLAN_TAG), _do(_AND, 0xFFF)),
        _do(_STORE, _VLAN_CELL),
        *(_do(_LOAD, _IP_HEADER + _GLANCED[0]), _do(_TO_X), _do(_LOAD, _IP_HEADER + _GLANCED[1])),
        *(_do(_XOR_X), _do(_STORE, _GLANCE_CELL)),
    ]
    for number, likeness in likenesses.items():
        tests = _tests(likeness)
        for left, (code, if_true, if_false, value) in zip(range(len(tests), 0, -1), tests, strict=True):
            program.append((code, left * (if_true == _NEXT), left * (if_false == _NEXT), value))
        program.append(_do(_RETURN, number))
    return np.array([*program, _do(_RETURN, 0)], INSTRUCTION)


def _tests(likeness: Likeness) -> list[_Instruction]:
    first, second = (value for at, _, value in likeness.words if at in _GLANCED)
    tests = [_do(_RECALL, _GLANCE_CELL), _require(first ^ second)]
    tests += [_do(_RECALL, _VLAN_CELL), _require(likeness.vlan)]
    tests += [_do(_LOAD, _ETHER_TYPE), _require(likeness.ether_type)]
    for at, mask, value in likeness.words:
        tests += [_do(_LOAD, _IP_HEADER + at), _do(_AND, mask), _require(value)]
    if likeness.payload_at is None:
        return tests
    tests.append(_do(_LOAD, _IP_HEADER + likeness.payload_at))  # what is not bulk must still be read
    if not likeness.is_tcp:
        return [*tests, (_IF_ANY_BIT, _NEXT, 0, QUIC_LONG_HEADER << 24)]
    starts = [_refuse(int.from_bytes(start)) for start in READ_STARTS]
    return [*tests, *starts, _do(_SHIFT, 16), _refuse(TLS_HANDSHAKE)]


def _do(code: int, value: int = 0) -> _Instruction:
    return code, 0, 0, value


def _require(value: int) -> _Instruction:
    return _IF_EQUAL, 0, _NEXT, value


def _refuse(value: int) -> _Instruction:
    return _IF_EQUAL, _NEXT, 0, value
