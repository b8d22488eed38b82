"""What runs a graph: the interface, and ONNX Runtime on a CPU or a GPU."""
