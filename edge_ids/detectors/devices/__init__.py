"""The detectors that know each device."""

from edge_ids.detectors.base import Detector
from edge_ids.detectors.devices.backdoors import BackdoorDetector
from edge_ids.detectors.devices.beacons import BeaconDetector
from edge_ids.detectors.devices.habits import HabitDetector
from edge_ids.detectors.devices.shells import ShellDetector
from edge_ids.detectors.devices.volume import VolumeDetector

DEVICE_DETECTORS: tuple[type[Detector], ...] = (
    HabitDetector,
    VolumeDetector,
    BackdoorDetector,
    BeaconDetector,
    ShellDetector,
)
