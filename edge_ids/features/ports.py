"""Kinds of ports. Stored models were trained on these lists, so a list never changes: add another."""

import numpy as np

from edge_ids.batch.arrays import Array, mask_of


class PortSet:
    def __init__(self, *ports: int) -> None:
        self.ports = ports
        self._listed = mask_of(ports)

    def holds(self, ports: Array) -> Array:
        return self._listed.take(ports.astype(np.intp), mode="clip")


SSH = PortSet(22, 2222)
HTTP = PortSet(80, 81, 8000, 8008, 8080, 8081, 8888)
HTTPS = PortSet(443, 8443)
MQTT = PortSet(1883, 8883)
# FTP, SSH, Telnet, mail, SMB, RTSP, MQTT, RDP and VNC.
LOGIN = PortSet(21, 22, 23, 25, 110, 143, 445, 554, 587, 1883, 2222, 2323, 3389, 5900, 8883)
# The same with databases, but without MQTT, where a refused login has the shape of a short visit.
GUESSED = PortSet(
    *(port for port in LOGIN.ports if port not in MQTT.ports), 1433, 1521, 3306, 5432, 5901, 8554
)
# What scanners look for and reflectors answer from. Peers, calls and games keep to other ports.
SERVICES = PortSet(
    *range(1, 1024),
    *(*LOGIN.ports, *GUESSED.ports, *HTTP.ports, *HTTPS.ports),
    *(1080, 1194, 1434, 1723, 1900, 1911, 2000, 2049, 2375, 2404, 3000, 3128, 3702, 4840, 5000, 5060),
    *(5351, 5353, 5555, 5683, 5985, 6379, 6667, 7547, 8009, 8088, 8089, 8291, 8728, 9000, 9090, 9100),
    *(9200, 9527, 10_000, 11_211, 20_000, 27_017, 34_567, 37_215, 37_777, 44_818, 47_808, 52_869),
)
