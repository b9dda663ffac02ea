"""The ONNX model file, and the scoring of flows with it."""
