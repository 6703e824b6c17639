"""A model's scores in forms that other programs run: a matrix and an offset, or an ONNX graph."""
