"""Builds traffic a whole set of conversations at a time. Hosts are IPv4 addresses as integers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from edge_ids.batch.arrays import Array, join_records
from edge_ids.decode.packets import ACK, FIN, PSH, RST, SYN, TCP

Values = Array | float | int | np.integer[Any]
Choice = TypeVar("Choice")
WIRE = np.dtype(
    [
        ("time", "f8"),  # seconds
        ("src", "u4"),
        ("dst", "u4"),
        ("src_link", "u4"),  # the host whose MAC is on the frame, if it is not `src`
        ("dst_link", "u4"),
        ("text", "u4"),  # the payload's place in `Traffic.texts`; 0 for a payload of zeros
        ("src_port", "u2"),  # for ICMP, 256 times the type plus the code
        ("dst_port", "u2"),
        ("payload", "u2"),
        ("protocol", "u1"),
        ("flags", "u1"),
        ("options", "u1"),  # bytes of TCP options
        ("hops", "u1"),  # 0 for the usual 64
        ("back", "?"),  # from the server of its conversation
    ]
)


class PacketScript:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.texts = [b""]
        self._parts = [np.zeros(0, WIRE)]

    def add(self, **fields: Values) -> None:
        """Packets with these WIRE fields, each one value or one for each packet."""
        part = np.zeros(np.broadcast(*fields.values()).shape or 1, WIRE)
        for name, values in fields.items():
            part[name] = values
        self._parts.append(part.ravel())

    def add_texts(self, texts: Sequence[bytes], **fields: Values) -> None:
        """As `add`, with real payloads."""
        sizes, places = self.remember(texts)
        self.add(payload=sizes, text=places, **fields)

    def remember(self, texts: Sequence[bytes]) -> tuple[Array, Array]:
        """Each text's values for the fields `payload` and `text`."""
        self.texts += texts
        return np.array([len(text) for text in texts]), np.arange(
            len(self.texts) - len(texts), len(self.texts)
        )

    def packets(self) -> Array:
        packets = join_records(self._parts)
        return packets.take(np.argsort(packets["time"], kind="stable"))

    def impair(self, lost: float, repeated: float) -> None:
        """Lose a share of the packets so far, and send another share twice."""
        packets = join_records(self._parts)
        fate = self.rng.random(len(packets))
        again = packets.compress(fate > 1 - repeated)
        again["time"] += self.between(0.0001, 0.3)
        self._parts = [packets.compress(fate >= lost), again]

    def lose_direction(self, back: bool) -> None:
        """As a mirror port that shows only the requests so far, or only the replies."""
        packets = join_records(self._parts)
        if (kept := packets["back"] != back).any():
            self._parts = [packets.compress(kept)]

    def between(self, low: float, high: float) -> float:
        """A draw that is uniform on the log scale, as rates and sizes vary over orders of magnitude."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def up_to(self, low: float, high: float) -> float:
        """As `between`, but half the draws are near the top, where honest traffic is hardest to tell."""
        return self.between(max(low, high / 3) if self.chance(0.5) else low, high)

    def count(self, low: float, high: float) -> int:
        return int(self.between(low, high + 1))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def pick(self, *choices: Choice) -> Choice:
        return choices[self.rng.integers(len(choices))]

    def around(self, size: float, count: int, spread: float = 0.3) -> Array:
        return np.maximum(size * self.rng.lognormal(0, spread, count), 1).astype(int)

    def ticks(self, start: float, count: int, period: float, jitter: float = 0.05) -> Array:
        """Times about a period apart. A jitter of 1 makes them a Poisson process."""
        shape = 1 / max(jitter, 1e-3) ** 2
        gaps = self.rng.gamma(shape, period / shape, max(count, 1))
        return np.asarray(start + np.cumsum(gaps) - gaps[0])

    def ephemeral(self, count: int) -> Array:
        """Source ports, in sequence or at random as network stacks differ."""
        steps = np.arange(count) if self.chance(0.5) else self.rng.integers(0, 28_000, count)
        return np.asarray(32_768 + (self.rng.integers(28_000) + steps) % 28_000)

    def open(
        self,
        times: Values,
        client: Values,
        server: Values,
        port: Values,
        protocol: int = TCP,
        src_port: Values | None = None,
    ) -> "Conversations":
        """Conversations that have not yet sent a packet."""
        count = np.broadcast(times, client, server, port).size
        ends = (client, server, self.ephemeral(count) if src_port is None else src_port, port)
        offloaded = protocol == TCP and self.chance(0.2)  # the capturing host sees segments joined
        return Conversations(
            self,
            np.broadcast_to(times, count).astype(float),
            np.stack([np.broadcast_to(end, count) for end in ends]).astype(np.int64),
            protocol,
            round_trip=self.between(0.0002, 0.15),
            bytes_a_second=self.between(2e5, 3e7),
            options=self.pick(0, 12) if protocol == TCP else 0,
            segment=self.count(2800, 60_000) if offloaded else self.pick(536, 1200, 1400, 1448, 1448, 1460),
        )


@dataclass
class Conversations:
    """Each step sends packets in every conversation, and moves each one's time on."""

    traffic: PacketScript
    time: Array
    ends: Array  # rows: client, server, client's port, server's port
    protocol: int
    round_trip: float
    bytes_a_second: float
    options: int
    segment: int
    hops: int = 0  # of the client's packets

    def __len__(self) -> int:
        return len(self.time)

    def only(self, chosen: Array) -> Self:
        return replace(self, time=self.time[chosen], ends=self.ends[:, chosen])

    def at(self, offsets: Array) -> Self:
        """Every conversation once for each offset, to repeat an exchange."""
        times = (self.time[:, None] + offsets).ravel()
        return replace(self, time=times, ends=self.ends.repeat(len(offsets), axis=1))

    def wait(self, seconds: Values) -> Self:
        self.time = self.time + seconds
        return self

    def packet(
        self,
        flags: int = 0,
        payload: Values = 0,
        back: bool = False,
        options: int | None = None,
        text: Values = 0,
    ) -> Self:
        src, dst, src_port, dst_port = self.ends[[1, 0, 3, 2]] if back else self.ends
        self.traffic.add(
            time=self.time,
            src=src,
            dst=dst,
            src_port=src_port,
            dst_port=dst_port,
            payload=payload,
            protocol=self.protocol,
            flags=flags,
            options=self.options if options is None else options,
            hops=0 if back else self.hops,
            back=back,
            text=text,
        )
        return self.wait(self.round_trip / 2)

    def syn(self, tries: int = 1, gap: float = 1.0, options: int | None = None) -> Self:
        """With retransmissions at doubling gaps. Only the smallest network stacks send no options."""
        usual = 0 if self.traffic.chance(0.1) else self.traffic.pick(4, 8, 12, 20, 20, 24)
        self.at(gap * (2.0 ** np.arange(tries) - 1)).packet(
            SYN, options=usual if options is None else options
        )
        return self.wait(self.round_trip / 2)

    def refuse(self) -> Self:
        return self.packet(RST | ACK, back=True, options=0)

    def accept(self) -> Self:
        return self.packet(SYN | ACK, back=True, options=self.options + self.traffic.pick(4, 8))

    def connect(self) -> Self:
        return self.syn().accept().packet(ACK)

    def send(self, size: Values, back: bool = False, acknowledge: bool = True) -> Self:
        """A message in segments, of which every second one and the last are acknowledged."""
        size = np.broadcast_to(size, len(self)).astype(int)
        counts = np.maximum(-(-size // self.segment), 1)
        owner = np.repeat(np.arange(len(self)), counts)
        place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
        left = size[owner] - place * self.segment
        segments = self.only(owner).wait(place * self.segment / self.bytes_a_second)
        segments.packet(PSH | ACK, np.minimum(left, self.segment), back)
        acknowledged = (place % 2 == 1) | ((left <= self.segment) & acknowledge)
        segments.only(acknowledged).packet(ACK, 0 if self.protocol == TCP else 35, not back)
        return self.wait(size / self.bytes_a_second + self.round_trip / 2 + 1e-5)

    def say(self, *texts: bytes, back: bool = False) -> Self:
        """One packet with a real payload. The conversations take the texts in turn."""
        turn = np.arange(len(self)) % len(texts)
        sizes, places = self.traffic.remember(texts)
        return self.packet(PSH | ACK, sizes[turn], back, text=places[turn])

    def ask(self, request: Values, response: Values, think: Values = 0.0) -> Self:
        """A request and its response; some stacks acknowledge at once and others wait for data."""
        prompt = self.protocol == TCP and self.traffic.chance(0.5)
        self.send(request, acknowledge=prompt).wait(think)
        return self.send(response, back=True, acknowledge=self.protocol == TCP)

    def start_tls(self) -> Self:
        count = self.traffic.count
        self.ask(count(150, 1800), count(200, 6000))
        for _ in range(self.traffic.pick(0, 0, 1, 3, 5)):  # records written one by one, as HTTP/2 opens
            self.send(count(6, 100), back=self.traffic.chance(0.3), acknowledge=self.traffic.chance(0.3))
        return self.ask(count(50, 350), count(40, 600))

    def close(self, by_server: bool | None = None) -> None:
        back = self.traffic.chance(0.4) if by_server is None else by_server
        if self.traffic.chance(0.15):
            self.packet(RST | ACK, back=back)
        else:
            self.packet(FIN | ACK, back=back).packet(FIN | ACK, back=not back).packet(ACK, back=back)
