import json

import numpy as np
import pytest
from safetensors.numpy import load_file

from coseg.networks.hub import SAM2, download
from coseg.networks.sam_memory import SamMemory, Tokens
from coseg.networks.sam_memory_graph import build_memory

pytestmark = pytest.mark.usefixtures("uncached")

ROWS, COLUMNS = 6, 10


def test_the_memory_matches_transformers():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    folder = download(SAM2)
    weights = load_file(folder / "model.safetensors")
    graphs = build_memory(weights, json.loads((folder / "config.json").read_text()), "float")
    ours = SamMemory(graphs, identity="exact")
    theirs = transformers.Sam2VideoModel.from_pretrained(
        folder, memory_attention_rope_feat_sizes=[COLUMNS, ROWS]
    ).eval()
    random = np.random.default_rng(0)
    coarse = random.normal(0, 0.3, (2, ROWS, COLUMNS, 256)).astype(np.float32)
    share = np.zeros((16 * ROWS, 16 * COLUMNS), np.float32)
    share[20:70, 30:90] = 1
    no_mask = weights["prompt_encoder.no_mask_embed.weight"].ravel()
    added = weights["no_memory_embedding"].ravel() + no_mask
    zeros = {n: np.zeros((ROWS, COLUMNS, w), "f4") for n, w in (("middle", 256), ("fine", 512))}
    before, now = (Tokens({"coarse": each + added, **zeros}) for each in coarse)
    memory = ours.remember(before, share)
    answer = ours.recall(now, [memory], [])

    def listed(grid):
        return grid.flatten(2).permute(2, 0, 1)

    with torch.inference_mode():
        first, second = torch.tensor(coarse).permute(0, 3, 1, 2)[:, None]
        wanted, places = theirs.memory_encoder(first, torch.tensor(20 * share - 10)[None, None])
        assert np.abs(memory - wanted[0].permute(1, 2, 0).numpy()).max() < 1e-3
        sines = theirs.vision_encoder.neck.position_encoding(second.shape, "cpu", second.dtype)
        ages = theirs.memory_temporal_positional_encoding[-1]
        image = theirs.memory_attention(
            listed(second), listed(wanted), listed(sines), listed(places) + ages
        )
        theirs.prompt_encoder.image_embedding_size = (ROWS, COLUMNS)
        logits, quality, _, presence = theirs.mask_decoder(
            image.reshape(1, ROWS, COLUMNS, 256).permute(0, 3, 1, 2),
            theirs.get_image_wide_positional_embeddings(),
            theirs.prompt_encoder.not_a_point_embed.weight.expand(1, 1, 2, 256),
            torch.tensor(no_mask).reshape(1, 256, 1, 1),
            True,
            [torch.zeros(1, 128 // k, k * ROWS, k * COLUMNS) for k in (4, 2)],
        )
    assert np.abs(answer.logits[1:] - logits[0, 0].numpy()).max() < 1e-2
    assert answer.quality[1:] == pytest.approx(quality.ravel().numpy(), abs=1e-3)
    assert answer.object_score == pytest.approx(presence.item(), abs=1e-2)
