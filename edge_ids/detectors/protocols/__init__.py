"""The detectors that read protocol facts."""
