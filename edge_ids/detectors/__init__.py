"""One detector a file. The pipeline runs those that are listed here, beside any model."""

from edge_ids.detectors.base import Detector
from edge_ids.detectors.devices import DEVICE_DETECTORS
from edge_ids.detectors.exhaustion import ExhaustionDetector
from edge_ids.detectors.floods import FloodDetector
from edge_ids.detectors.model import ModelDetector
from edge_ids.detectors.protocols import PROTOCOL_DETECTORS
from edge_ids.detectors.sweeps import SweepDetector

DETECTORS: tuple[type[Detector], ...] = (
    ModelDetector,
    SweepDetector,
    FloodDetector,
    ExhaustionDetector,
    *PROTOCOL_DETECTORS,
    *DEVICE_DETECTORS,
)
