"""SAM 2's prompt encoder and mask decoder as ONNX graphs.

Image tokens stay in the order of `sam_layout`, where a transposed convolution is one matrix
product and a reshape. Products over the image are in 8 bits; the few prompt tokens stay in float.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coseg.core.arrays import Array
from coseg.networks.graph import Graph
from coseg.networks.prepared import Precision

_TRANSFORMER = "mask_decoder.transformer"
_TO_IMAGE, _TO_TOKENS = "cross_attn_token_to_image", "cross_attn_image_to_token"
_EPSILON, _UPSCALING_EPSILON = 1e-5, 1e-6


def build_decoder(
    weights: Mapping[str, Array], config: Mapping[str, Any], precision: Precision
) -> dict[str, bytes]:
    """Serialise the decoder in two parts.

    `prepare` does what no prompt affects, from `coarse` (1, tokens, width) and the tokens'
    `centres`. `decode` takes its outputs, the encoder's, `points` (count, 2) in 0..1 and their
    `labels`: 0 off the object, 1 on it, 2 and 3 a box's corners. It gives `logits` (masks,
    16 * tokens), `quality` (masks) and `presence`.
    """
    settings = config["mask_decoder_config"]
    prepare = _Decoder(weights, settings, precision)
    places = prepare.encode_places(prepare.exact_input("centres"), "shared_image_embedding")
    first = prepare.project_image(prepare.input("coarse"), places, 0)

    decode = _Decoder(weights, settings, precision)
    image, image_places = decode.input("coarse"), decode.input("places")
    points, labels = decode.exact_input("points"), decode.exact_input("labels", np.int64)
    tokens = prompt = decode.encode_prompt(points, labels)
    projected = {name: decode.input(name) for name in first}
    for layer in range(settings["num_hidden_layers"]):
        tokens = decode.mix_tokens(tokens, prompt, projected, layer)
        image = decode.mix_image(image, projected["query"], tokens, prompt, layer)
        projected = decode.project_image(image, image_places, layer + 1)
    tokens = decode.finish_tokens(tokens, prompt, projected)
    pixels = decode.upscale(image, decode.input("middle"), decode.input("fine"))
    return {
        "prepare": prepare.serialise({"places": places, **first}),
        "decode": decode.serialise(decode.answer(tokens, pixels)),
    }


class _Decoder(Graph):
    def __init__(
        self, weights: Mapping[str, Array], settings: Mapping[str, Any], precision: Precision
    ) -> None:
        super().__init__(precision)
        self._weights = weights
        self._heads = settings["num_attention_heads"]
        self._layers = settings["num_hidden_layers"]

    def encode_places(self, points: str, table: str) -> str:
        """Random Fourier features of 2 * points - 1."""
        frequencies = 2 * np.pi * self._weights[f"{table}.positional_embedding"]
        angles = self.float_linear(points, 2 * frequencies, -frequencies.sum(0))
        waves = self.op("Sin", angles), self.op("Cos", angles)
        return self.rounded(self.op("Concat", *waves, axis=-1))

    def encode_prompt(self, points: str, labels: str) -> str:
        weights = self._weights
        places = self.encode_places(points, "prompt_encoder.shared_embedding")
        kinds = self.rounded(
            self.op("Gather", weights["prompt_encoder.point_embed.weight"], labels)
        )
        names = ("obj_score_token", "iou_token", "mask_tokens")
        outputs = np.vstack([weights[f"mask_decoder.{name}.weight"] for name in names])
        padding = weights["prompt_encoder.not_a_point_embed.weight"]
        tokens = self.op("Concat", outputs, self.op("Add", places, kinds), padding, axis=0)
        return self.reshape(tokens, 1, -1, outputs.shape[1])

    def project_image(self, image: str, places: str, layer: int) -> dict[str, str]:
        """What a layer's attention needs of the image. After the last comes a final attention."""
        placed, name = self.op("Add", image, places), f"{_TRANSFORMER}.layers.{layer}"
        if layer < self._layers:
            reader = f"{name}.{_TO_IMAGE}"
            query = {"query": self.linear(placed, *self._layer(f"{name}.{_TO_TOKENS}.q_proj"))}
        else:
            reader, query = f"{_TRANSFORMER}.final_attn_token_to_image", {}
        key = self.linear(placed, *self._layer(f"{reader}.k_proj"))
        return {"key": key, "value": self.linear(image, *self._layer(f"{reader}.v_proj")), **query}

    def mix_tokens(self, tokens: str, prompt: str, image: Mapping[str, str], layer: int) -> str:
        name = f"{_TRANSFORMER}.layers.{layer}"
        # The first layer's tokens are the prompt itself, and are replaced instead of updated.
        placed = self.op("Add", tokens, prompt) if layer else tokens
        query, key, value = (
            self._dense(source, f"{name}.self_attn.{part}_proj")
            for source, part in zip((placed, placed, tokens), "qkv")
        )
        mixed = self.attention(query, key, value, self._heads)
        update = self._dense(mixed, f"{name}.self_attn.o_proj")
        tokens = self.op("Add", tokens, update) if layer else update
        tokens = self._norm(tokens, f"{name}.layer_norm1")
        tokens = self._read_image(tokens, prompt, image, f"{name}.{_TO_IMAGE}")
        tokens = self._norm(tokens, f"{name}.layer_norm2")
        tokens = self.op("Add", tokens, self._perceptron(tokens, f"{name}.mlp"))
        return self._norm(tokens, f"{name}.layer_norm3")

    def mix_image(self, image: str, query: str, tokens: str, prompt: str, layer: int) -> str:
        name = f"{_TRANSFORMER}.layers.{layer}"
        key = self._dense(self.op("Add", tokens, prompt), f"{name}.{_TO_TOKENS}.k_proj")
        value = self._dense(tokens, f"{name}.{_TO_TOKENS}.v_proj")
        mixed = self.attention(query, key, value, self._heads)
        update = self.linear(mixed, *self._layer(f"{name}.{_TO_TOKENS}.o_proj"))
        return self._norm(self.op("Add", image, update), f"{name}.layer_norm4")

    def finish_tokens(self, tokens: str, prompt: str, image: Mapping[str, str]) -> str:
        name = f"{_TRANSFORMER}.final_attn_token_to_image"
        tokens = self._read_image(tokens, prompt, image, name)
        return self._norm(tokens, f"{_TRANSFORMER}.layer_norm_final_attn")

    def upscale(self, image: str, middle: str, fine: str) -> str:
        doubled = self._double(image, middle, "mask_decoder.upscale_conv1")
        doubled = self._norm(doubled, "mask_decoder.upscale_layer_norm", _UPSCALING_EPSILON)
        return self.gelu(self._double(self.gelu(doubled), fine, "mask_decoder.upscale_conv2"))

    def answer(self, tokens: str, pixels: str) -> dict[str, str]:
        def head(number: int, name: str) -> str:
            token = self.op("Gather", tokens, np.array(number, np.int64), axis=1)
            return self._perceptron(token, f"mask_decoder.{name}")

        masks = range(len(self._weights["mask_decoder.mask_tokens.weight"]))
        filters = [head(2 + mask, f"output_hypernetworks_mlps.{mask}") for mask in masks]
        return {
            "logits": self.op("Gemm", self.op("Concat", *filters, axis=0), pixels, transB=1),
            "quality": self.op("Sigmoid", head(1, "iou_prediction_head")),
            "presence": head(0, "pred_obj_score_head"),
        }

    def _read_image(self, tokens: str, prompt: str, image: Mapping[str, str], name: str) -> str:
        query = self._dense(self.op("Add", tokens, prompt), f"{name}.q_proj")
        mixed = self.attention(query, image["key"], image["value"], self._heads)
        return self.op("Add", tokens, self._dense(mixed, f"{name}.o_proj"))

    def _double(self, value: str, skip: str, name: str) -> str:
        filters, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        matrix = filters.transpose(0, 2, 3, 1).reshape(len(filters), -1)
        doubled = self.reshape(self.linear(value, matrix, np.tile(bias, 4)), -1, len(bias))
        return self.op("Add", doubled, self.reshape(skip, -1, len(bias)))

    def _perceptron(self, value: str, name: str) -> str:
        value, depth = self.op("Relu", self._dense(value, f"{name}.proj_in")), 0
        while f"{name}.layers.{depth}.weight" in self._weights:
            value, depth = self.op("Relu", self._dense(value, f"{name}.layers.{depth}")), depth + 1
        return self._dense(value, f"{name}.proj_out")

    def _norm(self, value: str, name: str, epsilon: float = _EPSILON) -> str:
        gain, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self.op("LayerNormalization", value, gain, bias, epsilon=epsilon, axis=-1)

    def _dense(self, value: str, name: str) -> str:
        return self.float_linear(value, *self._layer(name))

    def _layer(self, name: str) -> tuple[Array, Array]:
        return self._weights[f"{name}.weight"].T, self._weights[f"{name}.bias"]
