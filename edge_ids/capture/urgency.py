"""Tells a burst that may be a scan or a flood from one that is only a download or a page being fetched."""

import numpy as np

from edge_ids.batch.arrays import distinct
from edge_ids.decode.packets import TCP, UDP
from edge_ids.decode.traffic import Traffic

_LATELY_MS = 1_500  # longer than two looks at a link are apart
_MANY, _MANY_WITHOUT_DATA = 64, 12  # conversations
_RUSH = 2_000  # frames that are not TCP


def may_be_urgent(traffic: Traffic) -> bool:
    if not len(traffic):
        return False
    frames = traffic.split(int(traffic.frames["time"][-1]) - _LATELY_MS)[1].frames
    protocol = frames["protocol"]
    is_tcp = protocol == TCP
    # The same in both directions. A frame without ports, as of an ARP or ping sweep, counts by itself.
    ends = frames["src_ip"] + frames["dst_ip"]
    keys = ends[:, 0] + ends[:, 1] + frames["src_port"].astype(np.uint64) * frames["dst_port"]
    has_ports = is_tcp | (protocol == UDP)
    conversations = distinct(keys.compress(has_ports)) + np.count_nonzero(~has_ports)
    with_data = distinct(keys.compress(is_tcp & (frames["payload_size"] > 0)))
    is_rush = frames["repeats"].sum(where=~is_tcp, dtype=np.int64) + np.count_nonzero(~is_tcp) >= _RUSH
    return bool(conversations >= _MANY or conversations - with_data >= _MANY_WITHOUT_DATA or is_rush)
