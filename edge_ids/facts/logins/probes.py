"""What scanners send to learn which program is behind a port. It begins a connection as a login does."""

import re

from edge_ids.facts.logins.dialogue import Dialogue

_END = bytes(4)  # an opening is compared with zeros after the end of a segment
# Nmap's probes, under the names that it has for them.
_PROBES = {
    b"\r\n\r\n" + _END: "GenericLines",
    b"GET / HTTP/1.0\r\n\r\n" + _END: "GetRequest",
    b"OPTIONS / HTTP/1.0\r\n\r\n": "HTTPOptions",
    b"OPTIONS / RTSP/1.0\r\n\r\n": "RTSPRequest",
    b"GET /nice%20ports%2C/": "FourOhFourRequest",
    b"OPTIONS sip:nm SIP": "SIPOptions",
    b"HELP\r\n" + _END: "Help",
    b"\x80\0\0\x28\x72\xfe\x1d\x13": "RPCCheck",
    b"\0\x1e\0\6\1\0\0\1\0\0\0\0\0\0\7version": "DNSVersionBindReqTCP",
    b"\0\0\0\xa4\xffSMBr\0\0\0\0\x08\1@": "SMBProgNeg",
    b"\1default\n" + _END: "LPDString",
}
_SCANNERS = (
    *(b"Nmap", b"masscan", b"zgrab", b"Nikto", b"sqlmap", b"gobuster", b"DirBuster", b"Nuclei", b"WPScan"),
    *(b"Wfuzz", b"Fuzz Faster", b"feroxbuster", b"OpenVAS", b"Nessus"),
)
_AGENTS = re.compile(b"|".join(_SCANNERS))


class Probes(Dialogue):
    client_openings = tuple(_PROBES)

    def client(self, payload: bytes, size: int, time: int) -> None:
        self.probes += [
            (name, False) for start, name in _PROBES.items() if (payload + _END).startswith(start)
        ]
        self.is_over = True

    def server(self, payload: bytes, size: int, time: int) -> None:
        self.is_over = True


def scanners_in(request: bytes) -> list[tuple[str, bool]]:
    """The scanner that names itself in an HTTP request, if one does."""
    agent = _AGENTS.search(request.partition(b"\nUser-Agent:")[2].partition(b"\n")[0])
    return [(agent[0].decode(), True)] if agent else []
