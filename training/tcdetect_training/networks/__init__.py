"""The members, the ensemble that joins them, and its ONNX graph."""
