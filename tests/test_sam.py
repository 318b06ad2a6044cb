import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import cv2
import make_sample
import numpy as np
import pytest
from safetensors.numpy import load_file
from skimage import data

from coseg.core.errors import ModelError
from coseg.core.metrics import jaccard
from coseg.networks import loading
from coseg.networks.cache import ArrayCache
from coseg.networks.hub import SAM2, download
from coseg.networks.loading import load_sam
from coseg.networks.sam import Sam
from coseg.networks.sam_decoder_graph import build_decoder
from coseg.networks.sam_encoder_graph import build_encoder

pytestmark = pytest.mark.usefixtures("uncached")

CUP = {"box": (170, 15, 412, 305)}


@pytest.fixture(scope="module")
def sam():
    return load_sam(None, "cpu")


@pytest.fixture(scope="module")
def exact():
    folder = download(SAM2)
    parts = (
        load_file(folder / "model.safetensors"),
        json.loads((folder / "config.json").read_text()),
    )
    graphs = build_encoder(*parts, "float") | build_decoder(*parts, "float")
    return Sam(graphs, identity="exact")


def full_size(logits, shape):
    return cv2.resize(logits, shape[1::-1]) > 0


# Whole and ragged windows; one ragged window alone; whole windows alone.
@pytest.mark.parametrize("size", [(512, 512), (96, 160), (224, 448)])
def test_the_graphs_match_transformers(exact, size):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    network = transformers.Sam2Model.from_pretrained(download(SAM2))
    height, width = size
    network.backbone_feature_sizes = [[height // step, width // step] for step in (4, 8, 16)]
    network.prompt_encoder.image_embedding_size = (height // 16, width // 16)
    image = cv2.resize(data.coffee(), (width, height))
    pixels = (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    # Without the rounding that embeddings get for the cache, so that the check can be tight.
    embedding = exact._embedding(exact._encode(image, *size), size, size)
    points, box = np.array([[0.5, 0.3], [0.1, 0.9]]), np.array([0.28, 0.04, 0.69, 0.76])
    ours = {"points": points * size[::-1] - 0.5, "labels": [1, 0], "box": box * (size[::-1] * 2)}
    theirs = {
        "points": torch.tensor(points * 1024 - 0.5)[None, None].float(),
        "labels": torch.tensor([[[1, 0]]]),
        "box": torch.tensor(box * 1024 - 0.5)[None, None].float(),
    }
    network.mask_decoder.dynamic_multimask_via_stability = False
    with torch.no_grad():
        levels = network.get_image_embeddings(torch.tensor(pixels.transpose(2, 0, 1)[None]).float())
        for names in (["points", "labels"], ["box"], ["points", "labels", "box"]):
            found = exact.prompt(embedding, **{name: ours[name] for name in names})
            prompt = {f"input_{name.replace('box', 'boxes')}": theirs[name] for name in names}
            for several, masks in ((False, slice(1)), (True, slice(1, 4))):
                wanted = network(image_embeddings=levels, multimask_output=several, **prompt)
                assert np.abs(found.logits[masks] - wanted.pred_masks[0, 0].numpy()).max() < 0.01
                assert np.allclose(found.quality[masks], wanted.iou_scores[0, 0], atol=1e-3)
                assert abs(found.object_score - wanted.object_score_logits.item()) < 0.01


def test_eight_bits_keep_the_masks(sam, exact):
    overlaps = []
    for image, prompt in (
        (data.coffee(), CUP),
        (data.astronaut(), {"box": (355, 0, 470, 290)}),
        (data.stereo_motorcycle()[0], {"box": (85, 70, 690, 450), "points": [(400, 200)]}),
    ):
        quick, wanted = (net.prompt(net.embed(image, 512), **prompt) for net in (sam, exact))
        overlaps.append(jaccard(quick.logits[0] > 0, wanted.logits[0] > 0))
        assert np.allclose(quick.quality, wanted.quality, atol=0.05)
    assert np.mean(overlaps) > 0.98 and min(overlaps) > 0.95


@pytest.mark.parametrize("side", [384, 448, 512, (352, 640), 1024])
def test_a_planted_object_is_found_at_any_size(sam, side):
    backdrop = make_sample.backdrop(*make_sample.SCENES[0][:2])
    image, cup = make_sample.paste(backdrop, make_sample.cup(), (300, 170), 0.6, 10)
    rows, columns = np.nonzero(cup)
    box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    found = sam.prompt(sam.embed(image, side), box=box)
    assert found.logits.shape == (4, *np.broadcast_to(side, 2) // 4) and found.object_score > 0
    assert max(jaccard(full_size(logits, image.shape), cup) for logits in found.logits) > 0.9


def test_clicks_choose_between_objects(sam):
    image = np.full((200, 400, 3), 200, np.uint8)
    cv2.circle(image, (100, 100), 60, (200, 30, 30), -1)
    cv2.circle(image, (300, 80), 50, (30, 30, 200), -1)
    embedding = sam.embed(image, (256, 512))
    for labels, disc in (([True, False], image[..., 2] == 30), ([0, 1], image[..., 0] == 30)):
        found = sam.prompt(embedding, points=[(100, 100), (300, 80)], labels=labels)
        assert jaccard(full_size(found.logits[0], image.shape), disc) > 0.95


def test_the_cache_threads_and_pickling_change_nothing(sam, tmp_path, monkeypatch):
    def logits(network):
        return network.prompt(network.embed(data.coffee(), 256), **CUP).logits

    wanted, remembering = logits(sam), sam.remembering(ArrayCache(tmp_path, 10**7))
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(logits, [sam, pickle.loads(pickle.dumps(sam)), remembering]))
    monkeypatch.setattr(Sam, "_encode", None)
    assert all(np.array_equal(each, wanted) for each in [*found, logits(remembering)])
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 4.2 * 256 * 256


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2)])
def test_flat_and_tiny_images_give_finite_answers(sam, shape):
    found = sam.prompt(sam.embed(np.zeros((*shape, 3), np.uint8), 32), points=[(0, 0)])
    assert np.isfinite(found.logits).all()


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ({}, "a point or a box"),
        ({"points": [(np.nan, 1)]}, "finite"),
        ({"points": [1, 2, 3]}, "shape"),
        ({"points": [(1, 2)], "labels": [1, 0]}, "for each"),
        ({"points": [(1, 2)], "labels": [2]}, "0 or 1"),
        ({"box": (1, 2, 3)}, "x0, y0"),
    ],
)
def test_a_wrong_prompt_is_explained(sam, prompt, message):
    with pytest.raises(ValueError, match=message):
        sam.prompt(sam.embed(data.coffee(), 32), **prompt)


def test_a_wrong_side_or_image_is_explained(sam):
    with pytest.raises(ValueError, match="multiples of 32"):
        sam.embed(data.coffee(), 500)
    with pytest.raises(ValueError, match="8-bit RGB"):
        sam.embed(data.camera(), 512)


def test_a_model_folder_is_all_that_is_read(sam, tmp_path, monkeypatch):
    published = download(SAM2)
    monkeypatch.setattr(loading, "download", None)
    assert load_sam(tmp_path, "cpu") is None
    (tmp_path / "sam2").mkdir()
    with pytest.raises(ModelError, match="sam2 must hold config"):
        load_sam(tmp_path, "cpu")
    for name in ("config.json", "model.safetensors"):
        (tmp_path / "sam2" / name).write_text("{}")
    with pytest.raises(ModelError, match="does not hold a SAM"):
        load_sam(tmp_path, "cpu")
    shutil.copytree(published, tmp_path / "sam2", dirs_exist_ok=True)
    copy = load_sam(tmp_path, "cpu")
    assert copy.variant == sam.variant
    shutil.rmtree(tmp_path / "sam2")
    with pytest.raises(ModelError, match="must hold"):
        pickle.loads(pickle.dumps(copy))
