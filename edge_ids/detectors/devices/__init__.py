"""The detectors that know each device."""
