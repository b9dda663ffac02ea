import socket
import threading

import numpy as np
import pytest
from scapy.layers.inet import TCP, UDP
from scapy.layers.l2 import Dot1Q

from edge_ids.capture import kernel_counts
from edge_ids.capture.live import LiveCapture
from edge_ids.decode.traffic import Traffic
from edge_ids.flows.snapshots import SUMS
from edge_ids.flows.vantage import Vantage
from tests.builders import bytes_of, metered
from tests.decode.framings import ether, ip
from tests.support.waiting import until

BULK = b"x" * 1400


@pytest.fixture
def wire(site, monkeypatch):
    """Two captures of a cable that carries only what is injected. The first may fold."""
    monkeypatch.setattr(kernel_counts, "_LEAST_RATE", 0)  # a slow machine must not look like a stream's end
    site.gateway.cable(site.peer, "tap", addressed=False)

    def listen(bpf=None):
        captures = [site.enter_context(LiveCapture(["tap"], bpf)) for _ in range(2)]
        captures[0].may_fold = True
        return captures

    with site.gateway.entered():
        yield site.peer, listen


def drained(capture):
    return Traffic.join([traffic for traffic, _ in capture.drain()])


def copied(traffic):
    return [bytes_of(traffic, row) for row in traffic.frames if row["frame_end"] > row["frame_at"]]


def totals(traffic):
    flows = metered(traffic.packets)
    keys = flows[["src_port", "protocol", "vlan_id"]].tolist()
    return dict(zip(keys, flows[[*SUMS, "src_max_payload"]].tolist(), strict=True))


@pytest.mark.parametrize("vlan", [None, 7])
@pytest.mark.parametrize("version", [4, 6])
def test_a_stream_is_only_counted_and_all_else_still_arrives(wire, version, vlan):
    def frame(transport, payload, back=False, tag=vlan):
        link = ether() / Dot1Q(vlan=tag) if tag else ether()
        return bytes(link / ip(version, back) / transport / payload)

    def tcp(flags="A", port=443):
        return TCP(sport=port, dport=port, flags=flags)

    udp = UDP(sport=9, dport=9)
    stream = [frame(tcp(), BULK), frame(tcp(), b"", back=True), frame(udp, b"\x40" + BULK)] * 700
    others = [frame(tcp(), start + BULK[len(start) :]) for start in (b"\x16\x03", b"POST", b"HTTP")]
    others += [frame(udp, b"\xc0" + BULK), frame(tcp(), b"short"), frame(tcp("RA"), b"", back=True)]
    others += [frame(tcp(port=444), b"", back=True), frame(tcp(), b"", back=True, tag=8)]
    peer, listen = wire
    captures, rounds = listen(), []
    for frames in (stream, stream + others + stream):
        peer.inject(frames, "tap")
        rounds.append([drained(each) for each in captures])
    assert copied(rounds[1][0]) == others
    folded, plain = (Traffic.join(parts) for parts in zip(*rounds, strict=True))
    assert totals(folded) == totals(plain)
    assert captures[0].counters() == captures[1].counters()
    assert np.diff(folded.frames["time"]).min() >= 0


def test_counting_ends_with_the_stream_or_the_leave_to_fold_and_loses_nothing(wire, monkeypatch):
    peer, listen = wire
    (capture, _), sent = listen(), 0
    link = capture.feeds[0].link
    for port, ending in enumerate(("silence", "copies", "silence"), 1):
        stream = [bytes(ether() / ip() / TCP(sport=port, flags="A") / BULK)] * 2_000
        monkeypatch.setattr(kernel_counts, "_LEAST_RATE", 0)
        monkeypatch.setattr(kernel_counts, "_CHOICE_SECONDS", 0)
        capture.may_fold = True
        for _ in range(2):
            peer.inject(stream, "tap")
            drained(capture)
        assert link.is_counting
        peer.inject(stream, "tap")
        if ending == "silence":
            monkeypatch.setattr(kernel_counts, "_LEAST_RATE", 100)
        else:
            capture.may_fold = False
        until(lambda: capture.poll(50) and not link.is_counting)
        sent += 3 * len(stream)
        assert link.packets == sent


def test_the_users_filter_holds_for_what_is_only_counted(wire):
    peer, listen = wire
    capture, _ = listen("ip[4:2] = 1")
    wanted, unwanted = (bytes(ether() / ip(id=number) / TCP(flags="A") / BULK) for number in (1, 2))
    for _ in range(2):
        peer.inject([wanted, unwanted] * 2_000, "tap")
        last = drained(capture)
    assert (copied(last), capture.counters()["packets_read"]) == ([], 4_000)


def test_a_real_download_adds_up_and_is_not_taken_for_copies(site):
    size = 300_000_000
    with site.gateway.socket() as server, site.peer.socket() as client, site.gateway.entered():
        capture = site.enter_context(LiveCapture(["eth0"], "tcp", buffer_megabytes=64))
        capture.may_fold = True
        server.bind((site.gateway.address, 9000))
        server.listen()
        client.setsockopt(socket.SOL_SOCKET, 47, 150_000_000)  # SO_MAX_PACING_RATE
        client.connect(server.getsockname())
        site.peer.ip("link set eth0 gso_max_segs 1")
        accepted, parts = server.accept()[0], []

        def receive():
            with accepted:
                while accepted.recv(1 << 20):
                    pass

        def send():
            for _ in range(size // 1_000_000):
                client.sendall(bytes(1_000_000))
            client.shutdown(socket.SHUT_WR)

        threads = [threading.Thread(target=each) for each in (receive, send)]
        for thread in threads:
            thread.start()
        while threads[0].is_alive():
            parts.append(capture.poll(50)[0])
        parts += [traffic for traffic, _ in capture.drain()]
    vantage = Vantage()
    whole = Traffic.join([vantage.correct(part) for part in parts])
    packets, frames = capture.counters()["packets_read"], whole.frames
    assert size <= (frames["payload_size"] * (frames["repeats"] + np.int64(1))).sum() < 1.02 * size
    assert frames["repeats"][frames["frame_end"] == frames["frame_at"]].sum() > packets / 2
    assert vantage.counters()["copied_packets"] == 0
