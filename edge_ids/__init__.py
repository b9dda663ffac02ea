"""What runs on the gateway.

frames -> decode -+-> flows -> selected features -+-> detectors -> evidence -> incidents -> sinks
                  +-> facts ----------------------+

`capture` reads frames in batches, and `decode` makes arrays of them. `observer` turns those into flow
snapshots (`flows`) and into what some protocols say (`facts`). The `detectors`, of which the ONNX `model` is
the first, return evidence, and `incidents` adds it up. `site` knows the devices and their habits.
`pipeline` chains all that with no clock, so `run` and `replay` share it. `outputs` publishes what comes out,
and `response` acts on it. Python runs for a single packet only where masks and a budget have picked it.
"""

import os

# onnxruntime reports usage to its maker from the moment it is imported, unless this is set.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
