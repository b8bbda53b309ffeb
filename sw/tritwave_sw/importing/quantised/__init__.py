"""Conversion of a QONNX graph to quantised operators."""
