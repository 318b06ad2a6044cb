"""SAM 2's memory encoder and memory attention, and a decoder for what they give, as ONNX graphs.

Tokens are rows of a table, in raster order. Their positions are inputs, so the graphs can work on
any rectangle of an embedding. The paper's object pointers are left out: they gain nothing on a
crop, and without them a memory follows from a frame and its mask alone.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coseg.core.arrays import Array
from coseg.networks.prepared import Precision
from coseg.networks.sam_decoder_graph import _Decoder

_ENCODER, _ATTENTION = "memory_encoder", "memory_attention"
_CONVOLUTION_EPSILON = 1e-6
_POSITION_GAIN = 0.1


def build_memory(
    weights: Mapping[str, Array], config: Mapping[str, Any], precision: Precision
) -> dict[str, bytes]:
    """Serialise `remember` and `recall`. `SamMemory` prepares their inputs."""
    remember = _Memory(weights, config, precision)
    memory = remember.encode(remember.input("coarse"), remember.input("mask"))

    recall = _Memory(weights, config, precision)
    image = recall.attend(recall.input("coarse"))
    return {
        "remember": remember.serialise({"memory": memory}),
        "recall": recall.serialise(recall.decode(image)),
    }


class _Memory(_Decoder):
    def __init__(
        self, weights: Mapping[str, Array], config: Mapping[str, Any], precision: Precision
    ) -> None:
        super().__init__(weights, config["mask_decoder_config"], precision)
        self._config = config
        self._no_mask = weights["prompt_encoder.no_mask_embed.weight"].ravel()
        # The encoder's graph adds these two for stills.
        self._added = weights["no_memory_embedding"].ravel() + self._no_mask

    def encode(self, coarse: str, mask: str) -> str:
        """`coarse` is (1, rows, columns, width) and `mask` (1, 1, 16 * rows, 16 * columns)."""
        config, name = self._config, f"{_ENCODER}.mask_downsampler"
        mask = self.op("Mul", mask, np.array(config["sigmoid_scale_for_mem_enc"]))
        mask = self.op("Add", mask, np.array(config["sigmoid_bias_for_mem_enc"]))
        mask = self.op("Transpose", mask, perm=[0, 2, 3, 1])
        for layer in range(4):
            mask = self._convolve(mask, f"{name}.layers.{layer}", "conv", strides=[2, 2])
            mask = self.gelu(mask)
        image = self._pointwise(
            self.op("Sub", coarse, self._added), f"{_ENCODER}.feature_projection"
        )
        stream = self.op("Add", image, self._pointwise(mask, f"{name}.final_conv"))
        for layer in range(config["memory_fuser_num_layers"]):
            block = f"{_ENCODER}.memory_fuser.layers.{layer}"
            scale = self._weights[f"{block}.scale"]
            mixed = self._convolve(stream, block, "depthwise_conv", group=len(scale))
            hidden = self.gelu(self.linear(mixed, *self._layer(f"{block}.pointwise_conv1")))
            matrix, bias = self._layer(f"{block}.pointwise_conv2")
            stream = self.op("Add", stream, self.linear(hidden, matrix * scale, bias * scale))
        return self._pointwise(stream, f"{_ENCODER}.projection")

    def attend(self, coarse: str) -> str:
        """The image's tokens (1, tokens, width), conditioned on the memory's (1, count, 64)."""
        places = self.op("Mul", self.input("sines"), np.array(_POSITION_GAIN))
        stream = self.op("Add", self.op("Sub", coarse, self._added), places)
        memory = self.input("memory")
        ages = self._weights["memory_temporal_positional_encoding"][:, 0, 0]
        placed = self.rounded(self.op("Gather", ages, self.exact_input("ages", np.int64)))
        placed = self.op("Add", self.op("Add", memory, placed), self.input("memory_sines"))
        own, theirs = (self._turns(name) for name in ("angles", "memory_angles"))
        for layer in range(self._config["memory_attention_num_layers"]):
            name = f"{_ATTENTION}.layers.{layer}"
            normed = self._norm(stream, f"{name}.layer_norm1")
            query, key = (self._rotated(normed, f"{name}.self_attn.{p}_proj", own) for p in "qk")
            stream = self._mix(stream, query, key, normed, f"{name}.self_attn")
            normed = self._norm(stream, f"{name}.layer_norm2")
            query = self._rotated(normed, f"{name}.cross_attn_image.q_proj", own)
            key = self._rotated(placed, f"{name}.cross_attn_image.k_proj", theirs)
            stream = self._mix(stream, query, key, memory, f"{name}.cross_attn_image")
            normed = self._norm(stream, f"{name}.layer_norm3")
            hidden = self.op("Relu", self.linear(normed, *self._layer(f"{name}.linear1")))
            stream = self.op("Add", stream, self.linear(hidden, *self._layer(f"{name}.linear2")))
        return self.op("Add", self._norm(stream, f"{_ATTENTION}.layer_norm"), self._no_mask)

    def decode(self, image: str) -> dict[str, str]:
        places = self.encode_places(self.exact_input("centres"), "shared_image_embedding")
        names = ("obj_score_token", "iou_token", "mask_tokens")
        outputs = [self._weights[f"mask_decoder.{name}.weight"] for name in names]
        no_points = [self._weights["prompt_encoder.not_a_point_embed.weight"]] * 2
        tokens = prompt = self.rounded(self.op("Identity", np.vstack(outputs + no_points)[None]))
        projected = self.project_image(image, places, 0)
        for layer in range(self._layers):
            tokens = self.mix_tokens(tokens, prompt, projected, layer)
            image = self.mix_image(image, projected["query"], tokens, prompt, layer)
            projected = self.project_image(image, places, layer + 1)
        tokens = self.finish_tokens(tokens, prompt, projected)
        return self.answer(tokens, self.upscale(image, self.input("middle"), self.input("fine")))

    def _turns(self, name: str) -> tuple[str, str]:
        angles = self.exact_input(name)
        return self.rounded(self.op("Cos", angles)), self.rounded(self.op("Sin", angles))

    def _rotated(self, value: str, name: str, turns: tuple[str, str]) -> str:
        """A projection with rotary positions. Its even channels come first."""
        matrix, bias = self._layer(name)
        even, odd = (self.linear(value, matrix[:, n::2], bias[n::2]) for n in (0, 1))
        cosine, sine = turns
        real = self.op("Sub", self.op("Mul", even, cosine), self.op("Mul", odd, sine))
        imaginary = self.op("Add", self.op("Mul", even, sine), self.op("Mul", odd, cosine))
        return self.op("Concat", real, imaginary, axis=-1)

    def _mix(self, stream: str, query: str, key: str, value: str, name: str) -> str:
        """With one head, the values can be projected after they are mixed, which costs less."""
        (first, shift), (second, bias) = (self._layer(f"{name}.{p}_proj") for p in "vo")
        mixed = self.attention(query, key, value, 1)
        return self.op("Add", stream, self.linear(mixed, first @ second, shift @ second + bias))

    def _convolve(self, value: str, block: str, name: str, **attributes: Any) -> str:
        """A convolution and its block's norm, with channels last."""
        filters, bias = (self._weights[f"{block}.{name}.{part}"] for part in ("weight", "bias"))
        value = self.op("Transpose", value, perm=[0, 3, 1, 2])
        value = self.op(
            "Conv", value, filters, bias, pads=[filters.shape[-1] // 2] * 4, **attributes
        )
        value = self.op("Transpose", value, perm=[0, 2, 3, 1])
        return self._norm(value, f"{block}.layer_norm", _CONVOLUTION_EPSILON)

    def _pointwise(self, value: str, name: str) -> str:
        filters = self._weights[f"{name}.weight"][:, :, 0, 0]
        return self.float_linear(value, filters.T, self._weights[f"{name}.bias"])
