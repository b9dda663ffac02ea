import fcntl
import os
import shutil
import socket
import struct
from contextlib import ExitStack, closing

import pytest
from edge_ids.capture.engine import CaptureError

from edge_ids.batch.arrays import join_records
from edge_ids.capture.interface import Interface
from edge_ids.decode.packets import NO_PACKETS, TCP
from tests.capture import wire
from tests.capture.wire import LINKS, ethernet, ip, tcp
from tests.support.network import Host
from tests.support.waiting import until

TUNSETIFF, TUN_WITHOUT_PREFIX = 0x400454CA, 0x1001


class Link:
    """Two hosts on a cable, of which the second listens."""

    def __init__(self, stack):
        self.stack = stack
        self.sender, self.receiver = (stack.enter_context(closing(Host(f"10.9.0.{n}"))) for n in (1, 2))
        self.sender.cable(self.receiver)

    def listen(self, name="eth0", bpf=None):
        with self.receiver.entered():
            self.interface = self.stack.enter_context(closing(Interface(name, bpf, 8 << 20)))
        self.packets, self.seen = NO_PACKETS, 0

    def collect(self, done):
        def poll():
            while True:
                read = self.interface.read()
                assert not read.error
                self.packets = join_records([self.packets, read.packets])
                self.seen += len(read.packets) + read.undecoded
                if read.exhausted:
                    return done()

        until(poll)
        return self.packets

    def count(self, frames):
        return self.collect(lambda: self.seen + self.interface.drops() >= frames)


@pytest.fixture
def link():
    if os.geteuid() or not shutil.which("ip"):
        pytest.skip("needs root and iproute2, to make network namespaces")
    with ExitStack() as stack:
        yield Link(stack)


@pytest.mark.parametrize("name", ["eth0", "any"])
def test_packets_arrive_with_their_senders_mac(link, name):
    link.listen(name)
    link.sender.inject(
        ethernet(ip(tcp(dst_port=port), version=version)) for port in (1, 2) for version in (4, 6)
    )
    packets = link.count(4)
    assert packets[["dst_port", "ip_version"]].tolist() == [(1, 4), (1, 6), (2, 4), (2, 6)]
    assert packets["src_mac"][0].tobytes() == wire.SRC_MAC


def test_an_interface_without_link_headers(link):
    """WireGuard's interfaces are of the same hardware type as tun's."""
    with link.receiver.entered(), open("/dev/net/tun", "r+b", buffering=0) as tun:  # noqa: PTH123
        fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"tun0", TUN_WITHOUT_PREFIX))
        link.receiver.ip("link set tun0 up")
        link.listen("tun0")
        for version in (4, 6):
            tun.write(ip(tcp(dst_port=version), version=version))
        assert link.count(2)["dst_port"].tolist() == [4, 6]


@pytest.mark.parametrize("framing", ["vxlan", "qinq"])
def test_the_converter_takes_over_after_one_batch(link, framing):
    link.listen()
    link.sender.inject([LINKS[framing][1](ip(tcp()))] * 20)
    link.count(20)
    link.sender.inject([LINKS[framing][1](ip(tcp(dst_port=7)))] * 20)
    ports = link.count(40)["dst_port"].tolist()
    assert ports[-20:] == [7] * 20
    assert set(ports) <= {7, 80}


@pytest.mark.parametrize("name", ["eth0", "any"])
def test_offloaded_segments_add_up_to_the_bytes_sent(link, name):
    link.listen(name, "tcp dst port 9000")
    with link.receiver.socket() as server, link.sender.socket() as client:
        server.bind((link.receiver.address, 9000))
        server.listen()
        client.connect(server.getsockname())
        with server.accept()[0] as accepted:
            for _ in range(20):
                client.sendall(bytes(60_000))
                accepted.recv(60_000, socket.MSG_WAITALL)
    packets = link.collect(lambda: link.packets["payload_size"].sum() >= 1_200_000)
    assert (packets["protocol"] == TCP).all()
    assert packets["ip_size"].max() > 9_000
    assert packets["payload_size"].sum() < 1_400_000  # a loaded machine may retransmit a little


@pytest.mark.parametrize("name", ["eth0", "any"])
def test_packets_and_drops_add_up_under_overload(link, name):
    link.listen(name)
    link.sender.inject([ethernet(ip(tcp(payload=bytes(1400))))] * 30_000)
    assert len(link.count(30_000)) + link.interface.drops() == 30_000
    assert link.interface.drops() > 0


@pytest.mark.parametrize(
    ("name", "bpf", "words"), [("absent", None, "No such device"), ("eth0", "port", "BPF")]
)
def test_refusals_give_the_cause(link, name, bpf, words):
    with pytest.raises(CaptureError, match=words):
        link.listen(name, bpf)
