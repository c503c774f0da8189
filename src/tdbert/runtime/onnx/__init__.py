"""Models as ONNX graphs: writing them, quantising them to int8, and running them in ONNX Runtime."""
