from edge_ids.detectors.base import Setup as Detector
from edge_ids.settings.setup import load_setup as load_detector

__all__ = ["Detector", "load_detector"]  # until the callers have moved
