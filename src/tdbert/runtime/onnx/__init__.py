"""Models as ONNX files: writing them, and running them in ONNX Runtime. These need the extra `onnx`."""
