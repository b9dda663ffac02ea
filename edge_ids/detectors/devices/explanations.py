"""What explains a device's regular calls to a server, when nothing is known of its habits.

Honest devices poll and keep connections alive all day. They reach their servers by a lasting name, on a
usual port or with a protocol that is known, and a command channel tends to lack most of these.
"""

from enum import Enum
from typing import NamedTuple

from edge_ids.batch.arrays import mask_of
from edge_ids.flows.dissection.labels import Label

WEB_PORTS = (80, 443)
_USUAL_PORTS = (
    *(21, 22, 25, 53, 110, 143, 179, 389, 445, 465, 554, 587, 636, 853, 993, 995, 1723, 3389),
    *(1883, 5671, 5672, 5683, 5684, 8883, 8884),  # MQTT, AMQP, CoAP
    *(1194, 1935, 3478, 5060, 5061, 5222, 5223, 5228, 5349, 5938, 7547),  # VPNs, calls, push, support
    *(102, 502, 1911, 2404, 4712, 4840, 20_000, 44_818),  # industrial control
    *(1433, 3306, 5432, 6379, 6514, 10_050, 10_051),  # databases, logs and monitoring
)
IS_WEB_PORT, IS_USUAL_PORT = mask_of(WEB_PORTS), mask_of(_USUAL_PORTS)
# Under these, anybody gets a name or a tunnel in a minute, for nothing and with no questions asked.
_FREE_DOMAINS = """
duckdns.org ddns.net hopto.org zapto.org sytes.net no-ip.org no-ip.biz no-ip.info no-ip.com myftp.biz
myftp.org myvnc.com serveftp.com servebeer.com servehttp.com redirectme.net bounceme.net ddnsking.com
3utilities.com gotdns.ch myddns.me dynu.net ddnsfree.com ddnsgeek.com freeddns.org kozow.com giize.com
loseyourip.com mywire.org ooguy.com theworkpc.com accesscam.org camdvr.org casacam.net webredirect.org
mooo.com chickenkiller.com strangled.net ignorelist.com crabdance.com linkpc.net publicvm.com work.gd
ydns.eu con-ip.com nsupdate.info dynv6.net 3322.org f3322.net kro.kr ngrok.io portmap.io portmap.host ply.gg
serveo.net localto.net pinggy.link bore.pub
"""
_FREE_NAMES = tuple(f".{domain}" for domain in _FREE_DOMAINS.split())


class Naming(Enum):
    """How the client came by the server's address. Each value ends a reason."""

    NONE = "an address that no name led to"
    FREE = "a name from a free dynamic DNS or tunnel service"
    ASKED = "a name that was never looked up"
    LOOKED_UP = "a name that was looked up"


class Server(NamedTuple):
    name: str | None
    naming: Naming
    speaks_web: bool  # HTTP or TLS, with nothing more known about it
    is_known: bool  # another application, or a known service over those two


def describe(name: str | None, resolved: bool, label: Label) -> Server:
    naming = Naming.LOOKED_UP if resolved else Naming.ASKED if name else Naming.NONE
    # People reach their own servers under free names too, with programs that say the name to the server.
    if name and name.endswith(_FREE_NAMES) and not label.server_name:
        naming = Naming.FREE
    speaks_web = label.application in ("HTTP", "TLS")
    return Server(name, naming, speaks_web, bool(label.application) and not speaks_web)
