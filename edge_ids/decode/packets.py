"""What the decoder makes of every frame."""

import numpy as np

from edge_ids.batch.table import Table

# Addresses are bytes in network order, read as two native words; IPv4 fills the first four bytes.
IDENTITY = np.dtype(
    [
        ("src_ip", "2u8"),
        ("dst_ip", "2u8"),
        ("dst_mac", "V6"),
        ("src_mac", "V6"),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("ip_version", "u1"),  # 0 in a frame that is not IP
        ("protocol", "u1"),
        ("vlan_id", "u2"),
        ("tcp_flags", "u1"),
        ("icmp_type", "u1"),
        ("icmp_code", "u1"),
        ("ttl", "u1"),
    ]
)
# Places in the bytes of the batch. In a tunnel, the last three are those of the innermost packet.
POSITIONS = ("frame_at", "frame_end", "network_at", "transport_at", "payload_at")
PACKET = np.dtype(
    [
        *IDENTITY.descr,
        ("time", "i8"),  # milliseconds
        ("ip_size", "u4"),  # sizes are as sent, however little was captured
        ("payload_size", "u4"),
        ("wire_size", "u4"),
        ("tcp_seq", "u4"),
        *((name, "i4") for name in POSITIONS),
        ("interface", "u4"),  # tells apart the places where frames were captured, and means nothing else
        ("ip_id", "u2"),
        ("ether_type", "u2"),  # of what lies at `network_at`
        ("link_type", "u2"),
        ("repeats", "u1"),  # how many more like it a frame of a live download stands for
        ("uncounted", "u1"),  # why the meter leaves the frame out, or 0
    ]
)
Packets = Table  # of PACKET
NO_PACKETS = Table(PACKET, 0)

# Values of `uncounted`. A frame is unreadable if its link type is unknown or it is encrypted.
NOT_IP, LATER_FRAGMENT, MALFORMED, UNREADABLE = 1, 2, 3, 4

IPV4, ARP, IPV6 = 0x0800, 0x0806, 0x86DD
ICMP, TCP, UDP, GRE, ICMP6 = 1, 6, 17, 47, 58
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
