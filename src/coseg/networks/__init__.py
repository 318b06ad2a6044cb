"""The pretrained networks as ONNX graphs, with their download, checksum and cache."""
