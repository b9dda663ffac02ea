"""The detectors that know each device."""

from edge_ids.detectors.backdoors import BackdoorDetector
from edge_ids.detectors.base import Detector
from edge_ids.detectors.beacons import BeaconDetector
from edge_ids.detectors.habits import HabitDetector
from edge_ids.detectors.shells import ShellDetector
from edge_ids.detectors.volume import VolumeDetector

DEVICE_DETECTORS: tuple[type[Detector], ...] = (
    HabitDetector,
    VolumeDetector,
    BackdoorDetector,
    BeaconDetector,
    ShellDetector,
)
