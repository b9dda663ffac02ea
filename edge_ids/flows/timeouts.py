"""When a flow ends. A model stores the timeouts that it was trained with."""

from typing import Annotated

import msgspec

Seconds = Annotated[int, msgspec.Meta(ge=1, le=86_400)]


class Timeouts(msgspec.Struct, frozen=True):
    idle_seconds: Seconds = 120
    active_seconds: Seconds = 1800
