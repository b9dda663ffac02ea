"""The decoded packet, as every source hands it to the meter."""

import numpy as np

# The layout of the engine's `struct nf_packet`. Addresses are bytes in network order, read as two
# native words; IPv4 fills the first four bytes. The two sizes are widened, for offloaded packets.
_FIELDS = {
    "time": ("i8", 8),  # milliseconds
    "src_ip": ("2u8", 24),
    "dst_ip": ("2u8", 40),
    "src_port": ("u2", 56),
    "src_mac": ("V6", 58),
    "dst_mac": ("V6", 64),
    "dst_port": ("u2", 70),
    "ip_version": ("u1", 72),
    "protocol": ("u1", 73),
    "vlan_id": ("u2", 74),
    "tcp_flags": ("u1", 76),
    "ip_size": ("u4", 80),
    "payload_size": ("u4", 84),
}
PACKET = np.dtype(
    {
        "names": list(_FIELDS),
        "formats": [kind for kind, _ in _FIELDS.values()],
        "offsets": [offset for _, offset in _FIELDS.values()],
        "itemsize": 104,
    }
)
NO_PACKETS = np.zeros(0, PACKET)

ICMP, TCP, UDP, GRE, ICMP6 = 1, 6, 17, 47, 58
VXLAN_PORTS, GENEVE_PORT = (4789, 8472), 6081
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
