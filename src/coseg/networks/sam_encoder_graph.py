"""SAM 2's image encoder (Hiera and its neck; Ravi et al. 2024) as ONNX graphs.

Values are (cells, tokens in a cell, width), in the order of `sam_layout`. `stem` holds the
blocks whose windows lie within one cell, so it can run on a few cells at a time and stay in the
processor's cache. `trunk` holds the rest.

As in `dinov2_graph`, the residual stream is stored rotated, which spreads its largest channels
over the others before they are rounded to 8 bits. The neck reads the stream's mean too, so these
rotations keep the mean instead of removing it. Two products stay in float, because in 8 bits they
cause most of the stem's error: the first stage's last, and the one that widens its stream.
"""

import json
from collections.abc import Mapping
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np

from coseg.core.arrays import Array
from coseg.networks.graph import IMAGENET_DEVIATION, IMAGENET_MEAN, Graph
from coseg.networks.prepared import Precision
from coseg.networks.sam_layout import Z_COLUMNS, Z_ROWS

_HIERA = "vision_encoder.backbone"
_TOKENS = (64, 16, 4, 1)  # In a cell, at each stage.
_MOST_MIXED = 96
_LISTS = ("queries0", "keys0", "queries1", "keys1", "back")


def build_encoder(
    weights: Mapping[str, Array], config: Mapping[str, Any], precision: Precision
) -> dict[str, bytes]:
    """Serialise the encoder, given the tensors and configuration that transformers stores.

    `stem` takes `pixels` (cells, 64, 7 * 7 * 3), in 0..255 less the mean colour, and `places`
    from `position_weights`. It gives `stream`, and the decoder's skip connections `fine` and
    `middle`. `trunk` takes `stream` and the lists from `windows`, and gives `coarse`.
    `sizes` is JSON: what the caller needs to prepare those inputs.
    """
    hiera = config["vision_config"]["backbone_config"]
    _check(config["vision_config"])
    starts = [0, *accumulate(hiera["blocks_per_stage"])]

    stem = _Encoder(weights, hiera, precision)
    stream = stem.embed(stem.input("pixels"), stem.input("places"))
    stream = stem.blocks(stream, 0, range(starts[1]))
    fine = stem.skip_connection(stream, 0)
    stream = stem.blocks(stream, 1, range(starts[1], starts[2]))
    middle = stem.skip_connection(stream, 1)
    stream = stem.attend(stream, 2, starts[2])

    trunk = _Encoder(weights, hiera, precision)
    for name in _LISTS:
        trunk.exact_input(name, np.int64)
    third = trunk.feed_forward(trunk.input("stream"), 2, starts[2])
    third = trunk.blocks(third, 2, range(starts[2] + 1, starts[3]))
    fourth = trunk.blocks(third, 3, range(starts[3], starts[4]))

    sizes = {
        "window": hiera["window_size_per_stage"][3],
        "positions": weights[f"{_HIERA}.pos_embed"].shape[-1],
        "mean": (255 * IMAGENET_MEAN).tolist(),
    }
    return {
        "stem": stem.serialise({"stream": stream, "fine": fine, "middle": middle}),
        "trunk": trunk.serialise({"coarse": trunk.neck(third, fourth)}),
        "sizes": json.dumps(sizes).encode(),
    }


def _check(vision: Mapping[str, Any]) -> None:
    hiera = vision["backbone_config"]
    last = hiera["window_size_per_stage"][-1]
    assumed = {
        "window_size_per_stage": [8, 4, 2 * last, last],
        "patch_kernel_size": [7, 7],
        "patch_stride": [4, 4],
        "patch_padding": [3, 3],
        "query_stride": [2, 2],
        "num_query_pool_stages": 3,
        "hidden_act": "gelu",
        "fpn_top_down_levels": [2, 3],
    }
    for name, value in assumed.items():
        if (found := {**vision, **hiera}.get(name, value)) != value:
            raise ValueError(f"{name} is {found}, and only {value} is supported")
    if min(hiera["global_attention_blocks"]) <= sum(hiera["blocks_per_stage"][:2]):
        raise ValueError("global attention is supported only within the last two stages")


@cache
def _rotation(width: int) -> Array:
    """A random orthogonal matrix that keeps (1, ..., 1), and so commutes with a layer norm."""
    group = _group(width)
    draws = np.random.default_rng(0).normal(size=(2, group, group))
    draws[:, :, 0] = 1
    first, second = np.linalg.qr(draws)[0]
    return np.kron(np.eye(width // group), first @ second.T)


def _group(width: int) -> int:
    """Channels are mixed in groups of this many, which is quicker to apply and spreads enough."""
    return max(size for size in range(1, _MOST_MIXED + 1) if width % size == 0)


class _Encoder(Graph):
    def __init__(
        self, weights: Mapping[str, Array], hiera: Mapping[str, Any], precision: Precision
    ) -> None:
        super().__init__(precision)
        self._weights = weights
        self._widths = hiera["embed_dim_per_stage"]
        self._heads = hiera["num_attention_heads_per_stage"]
        self._global = hiera["global_attention_blocks"]
        self._epsilon = hiera["layer_norm_eps"]

    def embed(self, pixels: str, places: str) -> str:
        weights, width = self._weights, self._widths[0]
        rotation = _rotation(width)
        filters = weights[f"{_HIERA}.patch_embed.projection.weight"].transpose(2, 3, 1, 0)
        filters = (filters / (255 * IMAGENET_DEVIATION[:, None])).reshape(-1, width)
        bias = weights[f"{_HIERA}.pos_embed_window"][0, :, Z_ROWS, Z_COLUMNS]
        bias = bias + weights[f"{_HIERA}.patch_embed.projection.bias"]
        table = weights[f"{_HIERA}.pos_embed"].reshape(width, -1).T
        patches = self.float_linear(pixels, filters @ rotation, bias @ rotation)
        return self.op("Add", patches, self.op("MatMul", places, table @ rotation))

    def blocks(self, stream: str, stage: int, numbers: range) -> str:
        for number in numbers:
            stream = self.feed_forward(self.attend(stream, stage, number), stage, number)
        return stream

    def attend(self, stream: str, stage: int, number: int) -> str:
        block, width = f"{_HIERA}.blocks.{number}", self._widths[stage]
        # A stage's first block reads the stage before, and pools its queries.
        pools = f"{block}.proj.weight" in self._weights
        source = stage - pools
        normed = self._norm(stream, source)
        matrix, shift, bias = self._reader(f"{block}.layer_norm1", f"{block}.attn.qkv")
        matrices, shifts, biases = (np.split(part, 3, -1) for part in (matrix, shift, bias))
        # Softmax ignores the keys' bias, and the values' moves to the output. Padding is then 0.
        query = self.linear(normed, matrices[0], shifts[0] + biases[0])
        key, value = (self.linear(normed, matrices[part], shifts[part]) for part in (1, 2))
        if pools:
            matrix, shift, bias = self._reader(f"{block}.layer_norm1", f"{block}.proj")
            widen = self.linear if source else self.float_linear
            stream = self._rotate(self._pool(widen(normed, matrix, shift + bias), stage), stage)
            query = self._pool(query, stage)
        if number in self._global:
            query, key, value = (self.reshape(part, 1, -1, width) for part in (query, key, value))
            mixed = self.attention(query, key, value, self._heads[stage])
            mixed = self.reshape(mixed, -1, _TOKENS[stage], width)
        elif source < 2:
            mixed = self.attention(query, key, value, self._heads[stage])
        else:
            mixed = self._attend_in_windows(query, key, value, stage)
        matrix, bias = self._writer(f"{block}.attn.proj")
        return self.op("Add", stream, self.linear(mixed, matrix, bias + biases[2] @ matrix))

    def feed_forward(self, stream: str, stage: int, number: int) -> str:
        block = f"{_HIERA}.blocks.{number}"
        matrix, shift, bias = self._reader(f"{block}.layer_norm2", f"{block}.mlp.proj_in")
        hidden = self.gelu(self.linear(self._norm(stream, stage), matrix, shift + bias))
        narrow = self.linear_after_gelu if stage else self.float_linear
        return self.op("Add", stream, narrow(hidden, *self._writer(f"{block}.mlp.proj_out")))

    def skip_connection(self, stream: str, stage: int) -> str:
        """The neck's convolution and the decoder's, as one."""
        matrix, bias = self._lateral(stage)
        narrow = self._weights[f"mask_decoder.conv_s{stage}.weight"][:, :, 0, 0].T
        bias = bias @ narrow + self._weights[f"mask_decoder.conv_s{stage}.bias"]
        return self.float_linear(stream, matrix @ narrow, bias)

    def neck(self, third: str, fourth: str) -> str:
        """Includes the constants that stand for no earlier frame and no mask prompt."""
        matrix, bias = self._lateral(3)
        bias = bias + self._weights["no_memory_embedding"].ravel()
        bias = bias + self._weights["prompt_encoder.no_mask_embed.weight"].ravel()
        top = self.float_linear(fourth, matrix, bias)
        return self.op("Add", self.float_linear(third, *self._lateral(2)), top)

    def _attend_in_windows(self, query: str, key: str, value: str, stage: int) -> str:
        width = self._widths[stage]
        one_more_cell = np.array([0, 0, 0, 1, 0, 0], np.int64)
        key, value = (self.op("Pad", part, one_more_cell) for part in (key, value))
        batches = []
        for queries, keys in (_LISTS[:2], _LISTS[2:4]):
            queries, keys, values = (
                self.reshape(self.op("Gather", part, cells), 0, -1, width)
                for part, cells in ((query, queries), (key, keys), (value, keys))
            )
            mixed = self.attention(queries, keys, values, self._heads[stage])
            batches.append(self.reshape(mixed, -1, _TOKENS[stage], width))
        return self.op("Gather", self.op("Concat", *batches, axis=0), "back")

    def _pool(self, value: str, stage: int) -> str:
        fours = self.reshape(value, -1, _TOKENS[stage], 4, self._widths[stage])
        return self.op("ReduceMax", fours, axes=[2], keepdims=0)

    def _rotate(self, value: str, stage: int) -> str:
        """Pooling does not commute with a rotation, so this one cannot be folded away."""
        width = self._widths[stage]
        group = _group(width)
        turned = self.op("MatMul", self.reshape(value, -1, group), _rotation(width)[:group, :group])
        return self.reshape(turned, -1, _TOKENS[stage], width)

    def _norm(self, stream: str, stage: int) -> str:
        gain = np.ones(self._widths[stage])
        return self.op("LayerNormalization", stream, gain, epsilon=self._epsilon, axis=-1)

    def _reader(self, norm: str, linear: str) -> tuple[Array, Array, Array]:
        """A layer's matrix with the norm's gain folded in, the norm's bias after it, its own."""
        weights = self._weights
        matrix = weights[f"{linear}.weight"].T
        folded = (_rotation(len(matrix)).T * weights[f"{norm}.weight"]) @ matrix
        return folded, weights[f"{norm}.bias"] @ matrix, weights[f"{linear}.bias"]

    def _writer(self, linear: str) -> tuple[Array, Array]:
        matrix, bias = self._weights[f"{linear}.weight"].T, self._weights[f"{linear}.bias"]
        return matrix @ _rotation(len(bias)), bias @ _rotation(len(bias))

    def _lateral(self, stage: int) -> tuple[Array, Array]:
        name = f"vision_encoder.neck.convs.{3 - stage}"
        matrix = self._weights[f"{name}.weight"][:, :, 0, 0].T
        return _rotation(len(matrix)).T @ matrix, self._weights[f"{name}.bias"]
