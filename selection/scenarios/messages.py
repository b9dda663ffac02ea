"""Real payloads, for the protocols that detectors read. dpkt builds those that it knows."""

import struct
from collections.abc import Sequence

import dpkt

SSH_BANNERS = (
    b"SSH-2.0-OpenSSH_9.2p1 Debian-2+deb12u3\r\n",
    b"SSH-2.0-OpenSSH_7.4\r\n",
    b"SSH-2.0-dropbear_2022.83\r\n",
    b"SSH-2.0-libssh_0.10.5\r\n",
)
MQTT_DISCONNECT = b"\xe0\x00"
_MQTT_CONNECT = 0x10
_LEASE_SECONDS = 43_200


def mqtt_connect(client: str, *login: str) -> bytes:
    """`login` is nothing, or a user and a password."""
    flags = 0xC2 if login else 0x02
    fields = b"".join(map(_mqtt_text, (client, *login)))
    return _mqtt(_MQTT_CONNECT, _mqtt_text("MQTT") + struct.pack(">BBH", 4, flags, 60) + fields)


def mqtt_connack(code: int) -> bytes:
    return bytes([0x20, 2, 0, code])


def _mqtt_text(text: str) -> bytes:
    return struct.pack(">H", len(text)) + text.encode()


def _mqtt(kind: int, body: bytes) -> bytes:
    """For bodies under 16 kB, whose length takes one or two bytes."""
    high, low = divmod(len(body), 128)
    return bytes([kind, low | 0x80, high] if high else [kind, low]) + body


def dns_query(name: str, kind: int = dpkt.dns.DNS_A) -> bytes:
    return bytes(dpkt.dns.DNS(qd=[dpkt.dns.DNS.Q(name=name, type=kind)]))


def dns_answer(name: str, data: bytes, kind: int = dpkt.dns.DNS_A) -> bytes:
    """`data` is the record as it goes on the wire."""
    record = dpkt.dns.DNS.RR(name=name, type=kind, ttl=300, rdata=data)
    flags = 0x8000 | dpkt.dns.DNS_RD | dpkt.dns.DNS_RA
    return bytes(dpkt.dns.DNS(op=flags, qd=[dpkt.dns.DNS.Q(name=name, type=kind)], an=[record]))


def arp_request(mac: bytes, sender: int, target: int) -> bytes:
    return bytes(dpkt.arp.ARP(sha=mac, spa=sender.to_bytes(4), tpa=target.to_bytes(4)))


def arp_reply(mac: bytes, claimed: int, target_mac: bytes, target: int) -> bytes:
    ends = {"sha": mac, "spa": claimed.to_bytes(4), "tha": target_mac, "tpa": target.to_bytes(4)}
    return bytes(dpkt.arp.ARP(op=dpkt.arp.ARP_OP_REPLY, **ends))


def dhcp_from_client(kind: int, mac: bytes, name: str = "") -> bytes:
    return _dhcp(kind, mac, [(dpkt.dhcp.DHCP_OPT_HOSTNAME, name.encode())] if name else [])


def dhcp_from_server(kind: int, mac: bytes, lease: int, server: int) -> bytes:
    """The server names itself as router and resolver too."""
    roles = dpkt.dhcp.DHCP_OPT_SERVER_ID, dpkt.dhcp.DHCP_OPT_ROUTER, dpkt.dhcp.DHCP_OPT_DNS_SVRS
    options = [(role, server.to_bytes(4)) for role in roles]
    options.append((dpkt.dhcp.DHCP_OPT_LEASE_SEC, _LEASE_SECONDS.to_bytes(4)))
    return _dhcp(kind, mac, options, op=dpkt.dhcp.DHCP_OP_REPLY, yiaddr=lease)


def _dhcp(kind: int, mac: bytes, options: Sequence[tuple[int, bytes]], **fields: int) -> bytes:
    options = [(dpkt.dhcp.DHCP_OPT_MSGTYPE, bytes([kind])), *options]
    return bytes(dpkt.dhcp.DHCP(chaddr=mac, xid=int.from_bytes(mac[2:]), opts=options, **fields))
