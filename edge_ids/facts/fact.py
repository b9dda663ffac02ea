"""What every fact has: the headers of the packet that told it."""

import msgspec

from edge_ids.batch.addresses import Address

Mac = bytes  # six bytes
NO_MAC: Mac = bytes(6)  # on a link that has none
_MAX_TEXT = 253


class Headers(msgspec.Struct, frozen=True, gc=False):
    """ARP has no IP header, so its addresses here are 0.0.0.0."""

    number: int  # of the frame, among all that were read
    time: int  # milliseconds
    src_ip: Address
    dst_ip: Address
    src_mac: Mac
    dst_mac: Mac
    src_port: int
    dst_port: int
    protocol: int
    vlan_id: int
    payload_size: int  # as sent, however little was captured
    count: int  # the packets that this one stands for: 1, or many in a flood that is only sampled

    def reversed(self) -> "Headers":
        """As if the packet had gone the other way."""
        return msgspec.structs.replace(
            self,
            src_ip=self.dst_ip,
            dst_ip=self.src_ip,
            src_mac=self.dst_mac,
            dst_mac=self.src_mac,
            src_port=self.dst_port,
            dst_port=self.src_port,
        )


class Fact(msgspec.Struct, frozen=True, gc=False):
    headers: Headers

    @property
    def time(self) -> int:
        return self.headers.time


def is_unicast(mac: Mac) -> bool:
    return mac != NO_MAC and not mac[0] & 1


def is_invented(mac: Mac) -> bool:
    """Whether it has the local or the group bit, which no maker sets, and three in four random MACs have."""
    return bool(mac[0] & 3)


def text_from(raw: bytes) -> str:
    """A name that its sender chose, without the characters that a terminal would act on."""
    text = raw[:_MAX_TEXT].rstrip(b"\0").decode(errors="replace")
    return text if text.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in text)
