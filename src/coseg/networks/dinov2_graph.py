"""DINOv2 (Oquab et al. 2023) as an ONNX graph, built from its published weights.

A few channels of the residual stream are hundreds of times larger than the rest, which ruins
plain 8-bit arithmetic. Only layer norms read that stream, and they commute with rotations. So
the stream is stored centred and rotated, which spreads those channels over all the others; the
rotation and the norms' gains fold into the weights and cost nothing at run time.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coseg.core.arrays import Array
from coseg.networks.graph import IMAGENET_DEVIATION, IMAGENET_MEAN, Graph
from coseg.networks.prepared import Precision


def build_graph(
    weights: Mapping[str, Array], config: Mapping[str, Any], precision: Precision
) -> bytes:
    """Serialise the network, given the tensors and configuration that transformers stores.

    Inputs: `pixels` (patches, 3 * 14 * 14) in 0..255, and the matrices `rows` and `columns` that
    resample the position table. Outputs: `tokens` (1, prefix + patches, width), and `attention`
    (heads, prefix + patches), that of the class token in the last layer.
    """
    network = _Network(weights, config, precision)
    stream = network.embed(*map(network.input, ("pixels", "rows", "columns")))
    for layer in range(config["num_hidden_layers"]):
        stream, query, key = network.attend(stream, f"encoder.layer.{layer}")
        stream = network.feed_forward(stream, f"encoder.layer.{layer}")
    outputs = {"tokens": network.unrotate(stream), "attention": network.class_attention(query, key)}
    return network.serialise(outputs)


class _Network(Graph):
    def __init__(
        self, weights: Mapping[str, Array], config: Mapping[str, Any], precision: Precision
    ) -> None:
        super().__init__(precision)
        self._weights = weights
        self._width = width = config["hidden_size"]
        self._heads = config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        self._rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(width, width)))[0]
        self._into_stream = (np.eye(width) - 1 / width) @ self._rotation

    def embed(self, pixels: str, rows: str, columns: str) -> str:
        weights, width = self._weights, self._width
        filters = weights["embeddings.patch_embeddings.projection.weight"].reshape(width, 3, -1)
        filters = filters / IMAGENET_DEVIATION[:, None]
        bias = weights["embeddings.patch_embeddings.projection.bias"]
        bias = bias - filters.sum(2) @ IMAGENET_MEAN
        patches = self.op("MatMul", pixels, filters.reshape(width, -1).T / 255 @ self._into_stream)

        positions = weights["embeddings.position_embeddings"][0]
        side = round((len(positions) - 1) ** 0.5)
        table = ((positions[1:] + bias) @ self._into_stream).reshape(side, -1)
        table_rows = self.reshape(self.op("MatMul", rows, table), -1, side, width)
        resampled = self.reshape(self.op("MatMul", columns, table_rows), -1, width)

        prefix = weights["embeddings.cls_token"][0] + positions[:1]
        if "embeddings.register_tokens" in weights:
            prefix = np.concatenate([prefix, weights["embeddings.register_tokens"][0]])
        placed = self.op("Add", patches, resampled)
        tokens = self.op("Concat", prefix @ self._into_stream, placed, axis=0)
        return self.reshape(tokens, 1, -1, width)

    def attend(self, stream: str, layer: str) -> tuple[str, str, str]:
        normed = self._norm(stream)
        query, key, value = (
            self._read(normed, f"{layer}.norm1", f"{layer}.attention.attention.{part}")
            for part in ("query", "key", "value")
        )
        mixed = self.attention(query, key, value, self._heads)
        matrix, bias = self._writer(f"{layer}.attention.output.dense", f"{layer}.layer_scale1")
        return self.op("Add", stream, self.linear(mixed, matrix, bias)), query, key

    def feed_forward(self, stream: str, layer: str) -> str:
        hidden = self._read(self._norm(stream), f"{layer}.norm2", f"{layer}.mlp.fc1")
        matrix, bias = self._writer(f"{layer}.mlp.fc2", f"{layer}.layer_scale2")
        return self.op("Add", stream, self.linear_after_gelu(self.gelu(hidden), matrix, bias))

    def unrotate(self, stream: str) -> str:
        matrix = self._rotation.T * self._weights["layernorm.weight"]
        tokens = self.op("MatMul", self._norm(stream), matrix)
        return self.op("Add", tokens, self._weights["layernorm.bias"])

    def class_attention(self, query: str, key: str) -> str:
        head_width = self._width // self._heads
        class_query = self.op("Gather", query, np.array([0], np.int64), axis=1)
        products = self.reshape(self.op("Mul", key, class_query), -1, self._heads, head_width)
        logits = self.op("MatMul", products, np.full(head_width, head_width**-0.5))
        return self.op("Softmax", self.op("Transpose", logits), axis=-1)

    def _norm(self, stream: str) -> str:
        gain = np.ones(self._width)
        return self.op("SimplifiedLayerNormalization", stream, gain, epsilon=self._epsilon, axis=-1)

    def _read(self, normed: str, norm: str, linear: str) -> str:
        weights = self._weights
        matrix = weights[f"{linear}.weight"].T
        bias = weights[f"{linear}.bias"] + weights[f"{norm}.bias"] @ matrix
        return self.linear(normed, (self._rotation.T * weights[f"{norm}.weight"]) @ matrix, bias)

    def _writer(self, linear: str, layer_scale: str) -> tuple[Array, Array]:
        into_stream = self._weights[f"{layer_scale}.lambda1"][:, None] * self._into_stream
        matrix, bias = self._weights[f"{linear}.weight"].T, self._weights[f"{linear}.bias"]
        return matrix @ into_stream, bias @ into_stream
