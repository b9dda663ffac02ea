"""Reports a lasting exchange in an unknown protocol on a port that tools of remote control come set to."""

from collections.abc import Iterator

import numpy as np

from edge_ids.batch.arrays import mask_of
from edge_ids.decode.packets import TCP
from edge_ids.detectors.base import Detector, Observation
from edge_ids.detectors.devices.conclusion import TYPING_SECONDS, Conclusion
from edge_ids.detectors.devices.rhythm import steps_of
from edge_ids.incidents import wording
from edge_ids.incidents.classes import C2
from edge_ids.incidents.evidence import Evidence, Finding

_TOOLS = {
    **dict.fromkeys((1177, 5552), "njRAT"),
    1604: "DarkComet",
    4444: "Metasploit",
    4449: "VenomRAT",
    4782: "Quasar",
    **dict.fromkeys((6606, 7707, 8808), "AsyncRAT"),
}
_IS_TOOLS_PORT = mask_of(_TOOLS)
_MESSAGES, _LASTING_MS, _AT_ONCE = 4, 30_000, 64


class BackdoorDetector(Detector):
    def inspect(self, seen: Observation) -> Iterator[Evidence]:
        calls, sensitivity = self.site.calls, self.setup.policy.sensitivity
        if not len(rows := np.flatnonzero(_IS_TOOLS_PORT.take(calls.flows["dst_port"]))):
            return
        flows = calls.flows.take(rows)
        talks = np.minimum(flows["src_messages"], flows["dst_messages"]) * sensitivity >= _MESSAGES
        lasts = (flows["last_seen"] - flows["first_seen"]) * sensitivity >= _LASTING_MS
        # Without the handshake, the port may be a client's, picked by chance.
        is_opened = (flows["protocol"] == TCP) & ~calls.midway.take(rows) & calls.client_local.take(rows)
        for step in steps_of(calls, rows.compress(talks & lasts & is_opened)[:_AT_ONCE]):
            flow = calls.flows[step.row]
            label, port = seen.labels.of(flow), int(flow["dst_port"])
            if step.sent and label.application in ("", "TLS") and not label.server_name:
                messages, span = (
                    int(flow["src_messages"] + flow["dst_messages"]),
                    step.last_seen - step.first_seen,
                )
                reason = (
                    f"{messages:,} messages of no known application in {wording.span(span)} on "
                    f"{wording.service(TCP, port)}, which {_TOOLS[port]} uses by default"
                )
                finding = Finding(reason=reason, count=messages, quiet_seconds=TYPING_SECONDS)
                yield Conclusion(C2.name, finding, step.first_seen).evidence(calls, step)
