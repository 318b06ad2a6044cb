"""`learn`, `load`, `predict`, and the `Segmentation` that they give."""

import pickle

import numpy as np
import pytest
from conftest import load, save

import coseg
from coseg.core.metrics import jaccard
from coseg.outlines.instances import instances_of, split_instances


def test_cosegment_is_learn_and_predict(scenes, learned, tmp_path):
    coseg.learn(scenes[0], label="cup").save(tmp_path / "cup.npz")
    model = coseg.load(tmp_path / "cup.npz")
    for index in (0, 5):
        found = model.predict(scenes[0][index])
        assert np.array_equal(found.mask, learned.masks[index])
        assert (found.score, found.present) == (learned.scores[index], learned.present[index])
    assert [instance.label for instance in model.predict(scenes[0][0]).instances] == ["cup"]


def test_a_segmentation_agrees_with_itself(scenes, learned):
    found = pickle.loads(pickle.dumps(learned.object.predict(scenes[0][1])))
    (instance,), (ys, xs) = found.instances, np.nonzero(found.mask)
    assert instance.box == (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)
    assert instance.area == len(xs) and instance.confidence > 0.8
    assert np.array_equal(instance.mask, found.mask) and np.array_equal(found.ids, found.mask)
    assert np.array_equal(found.probability >= 0.5, found.mask)
    assert len(np.unique(found.probability)) > 100 and len(np.unique(found.alpha)) > 50
    assert jaccard(found.alpha > 0.5, found.mask) > 0.97


def test_guidance_in_predict_is_for_that_picture(scenes, learned):
    assert not learned.object.predict(scenes[0][0], box=(0, 0, 170, 360)).mask[:, 170:].any()
    assert np.array_equal(learned.object.predict(scenes[0][0]).mask, learned.masks[0])


def test_a_model_is_loaded_with_its_quality_and_overwrites_nothing(scenes, learned, tmp_path):
    quick = coseg.learn(scenes[0][:3], quality="fast")
    for _ in range(2):
        quick.save(tmp_path / "a.npz")
    with pytest.raises(FileExistsError, match="`overwrite=True`"):
        learned.object.save(tmp_path / "a.npz")
    masks = [model.predict(scenes[0][4]).mask for model in (quick, coseg.load(tmp_path / "a.npz"))]
    assert np.array_equal(*masks)


def test_a_label_image_keeps_its_numbers(scenes, tmp_path):
    rows, columns = np.indices(scenes[1][0].shape)
    labels = ((rows // 12 * 40 + columns // 12) * scenes[1][0]).astype(np.uint16)
    save(tmp_path / "examples/image-0.png", labels)
    for examples in (tmp_path / "examples", {0: labels.astype(int)}):
        result = coseg.cosegment(scenes[0][:1], examples=examples, output=tmp_path / "out")
        assert np.array_equal(result.segmentations[0].ids, labels)
        assert np.array_equal(load(tmp_path / "out/instances/image-0.png"), labels)


@pytest.mark.parametrize("seed", range(5))
def test_instances_add_up_to_their_mask(seed):
    ids = np.random.default_rng(seed).choice([0, 0, 0, 0, 3, 7, 300], (9, 13))
    assert np.array_equal(coseg.Segmentation(ids.shape, instances_of(ids), 1).ids, ids)
    assert np.array_equal(coseg.Segmentation(ids.shape, split_instances(ids > 0), 1).mask, ids > 0)


def test_a_wrong_segmentation_is_refused():
    one = coseg.Instance.of(1, np.ones((2, 2), bool))
    for arguments in (((2, 2), (one, one), 1), ((3, 2), (one,), 1), ((2, 2), (), 1.5)):
        with pytest.raises(coseg.UsageError):
            coseg.Segmentation(*arguments)
    with pytest.raises(coseg.UsageError, match="empty"):
        coseg.Instance.of(1, np.zeros((2, 2), bool))


def test_every_public_name_exists():
    assert all(getattr(coseg, name).__name__ == name for name in coseg.__all__)
