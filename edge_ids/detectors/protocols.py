"""The detectors that read protocol facts."""

from edge_ids.detectors.base import Detector

PROTOCOL_DETECTORS: tuple[type[Detector], ...] = ()
