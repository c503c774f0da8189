"""From a model's name to a running model: devices, precision, ONNX, processes and the Hub."""
