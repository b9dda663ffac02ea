"""One thing that a packet said."""

from dataclasses import dataclass


@dataclass(slots=True)
class Fact:
    time: int
