"""The detectors that read protocol facts."""

from edge_ids.detectors.base import Detector
from edge_ids.detectors.protocols.dns_tunnels import DnsTunnelDetector
from edge_ids.detectors.protocols.fingerprinting import FingerprintingDetector
from edge_ids.detectors.protocols.guessing import GuessingDetector
from edge_ids.detectors.protocols.icmp_tunnels import IcmpTunnelDetector
from edge_ids.detectors.protocols.link import LinkDetector
from edge_ids.detectors.protocols.publish_floods import PublishFloodDetector

PROTOCOL_DETECTORS: tuple[type[Detector], ...] = (
    LinkDetector,
    GuessingDetector,
    FingerprintingDetector,
    DnsTunnelDetector,
    IcmpTunnelDetector,
    PublishFloodDetector,
)
