"""The dissector's hundred categories, as the few that features and detectors tell apart."""

from enum import IntEnum


class Category(IntEnum):
    """Models read these through their features, so a meaning never changes."""

    UNKNOWN = 0
    OTHER = 1
    WEB = 2
    PEER_TO_PEER = 3
    VPN = 4
    MEDIA = 5  # calls and streams
    GAME = 6
    IOT = 7  # and industrial control
    REMOTE_ACCESS = 8
    NETWORK = 9  # name, time and address services, and speed tests


_PEER_TO_PEER = {"BitTorrent", "Gnutella", "eDonkey", "Syncthing", "Bitcoin", "Ethereum", "Monero", "Nano"}
_BY_NAME = {
    "Web": Category.WEB,
    "VPN": Category.VPN,
    **dict.fromkeys(("Media", "VoIP", "Streaming", "Video", "Music"), Category.MEDIA),
    "Game": Category.GAME,
    "IoT-Scada": Category.IOT,
    "RemoteAccess": Category.REMOTE_ACCESS,
    "Network": Category.NETWORK,
}


def category_of(application: str, category: str) -> Category:
    """An application reads "carrier.service" where there are two, such as "TLS.YouTube"."""
    carrier = application.partition(".")[0]
    if not carrier or carrier == "Unknown":
        return Category.UNKNOWN
    if carrier in ("DNS", "MDNS"):  # whatever was asked for
        return Category.NETWORK
    if _PEER_TO_PEER.intersection(application.split(".")):
        return Category.PEER_TO_PEER
    return Category.IOT if carrier in ("MQTT", "COAP") else _BY_NAME.get(category, Category.OTHER)
