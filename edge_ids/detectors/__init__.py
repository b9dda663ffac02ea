"""One detector a file. The pipeline runs those that are listed here, beside any model."""

from edge_ids.detectors.base import Detector
from edge_ids.detectors.devices.backdoors import BackdoorDetector
from edge_ids.detectors.devices.beacons import BeaconDetector
from edge_ids.detectors.devices.habits import HabitDetector
from edge_ids.detectors.devices.shells import ShellDetector
from edge_ids.detectors.devices.volume import VolumeDetector
from edge_ids.detectors.exhaustion import ExhaustionDetector
from edge_ids.detectors.floods import FloodDetector
from edge_ids.detectors.model import ModelDetector
from edge_ids.detectors.protocols.dns_tunnels import DnsTunnelDetector
from edge_ids.detectors.protocols.fingerprinting import FingerprintingDetector
from edge_ids.detectors.protocols.guessing import GuessingDetector
from edge_ids.detectors.protocols.icmp_tunnels import IcmpTunnelDetector
from edge_ids.detectors.protocols.link import LinkDetector
from edge_ids.detectors.protocols.publish_floods import PublishFloodDetector
from edge_ids.detectors.sweeps import SweepDetector

DETECTORS: tuple[type[Detector], ...] = (
    ModelDetector,
    SweepDetector,
    FloodDetector,
    ExhaustionDetector,
    LinkDetector,
    GuessingDetector,
    FingerprintingDetector,
    DnsTunnelDetector,
    IcmpTunnelDetector,
    PublishFloodDetector,
    HabitDetector,
    VolumeDetector,
    BackdoorDetector,
    BeaconDetector,
    ShellDetector,
)
