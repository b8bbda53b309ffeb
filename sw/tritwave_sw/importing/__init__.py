"""Conversion of external models to a `Network`. Reading QONNX needs the extra `onnx`."""
