"""Each method's learned object as named arrays and header fields, and back."""

from collections.abc import Mapping
from dataclasses import astuple
from typing import Any, get_args

import numpy as np

from coseg.alignment.classes import ClassModel
from coseg.alignment.model import CommonPose, Kind
from coseg.alignment.rigid import RigidModel
from coseg.alignment.template import Template
from coseg.core.arrays import Array
from coseg.core.colour import BINS
from coseg.core.method import Learned
from coseg.core.segmentation import checked_class
from coseg.objects.classes.method import ClassObjects
from coseg.objects.crowd.find import Crowd
from coseg.objects.crowd.perceptron import Perceptron
from coseg.objects.each import NothingShared
from coseg.objects.folders import FolderObjects
from coseg.objects.likeness import Likeness
from coseg.objects.lookalikes import ColourSignature
from coseg.objects.model import Classifier, ObjectModel, SharedObjects
from coseg.objects.tiles import Scale
from coseg.papers.moore2008.method import CongealedStack
from coseg.papers.rother2006.method import CommonHistogram

Arrays = dict[str, Array]
_POSE, _MASK, _UPRIGHT, _LAYER = "pose-", "mask-", "upright-", "layer-"
_FAMILY = ("features", "shape", "frame", "turn_cost", "facing", "least_lean", "up", "edges")


def to_arrays(learned: Learned) -> tuple[dict[str, Any], Arrays]:
    header: dict[str, Any] = {
        "method": learned.method,
        "model": learned.backbone,
        "things": len(learned.ids),
        "ids": list(learned.ids),
        "pick": learned.chosen,
    }
    match learned:
        case SharedObjects():
            return header, _object_arrays(learned)
        case FolderObjects():
            arrays: Arrays = {}
            for number, shared in enumerate(learned.groups.values()):
                arrays |= _prefixed(f"{number}-", _object_arrays(shared))
            return header | {"classes": learned.classes, "keys": dict(learned.keys)}, arrays
        case ClassObjects():
            arrays = {"weights": learned.weights.astype(np.float32)}
            if crowd := learned.crowd:
                layers = {f"{_LAYER}{n}": layer for n, layer in enumerate(crowd.network.layers)}
                arrays |= {**layers, "size": np.array(crowd.size)}
            return header | {"classes": learned.names}, arrays
        case NothingShared():
            return header, {}
        case CommonPose():
            return header | {"kind": learned.kind}, _pose_arrays(learned)
        case CongealedStack():
            arrays = {"stack": learned.stack, "confidence": learned.confidence}
            return header, arrays | _prefixed(_POSE, learned.poses)
        case CommonHistogram():
            header |= {
                name: getattr(learned, name) for name in ("features", "energy", "trace", "stopped")
            }
            arrays = {"common": learned.common, "words": learned.words}
            return header, arrays | _prefixed(_MASK, learned.masks)
    raise TypeError(f"{type(learned)} has no stored form")


def from_arrays(header: Mapping[str, Any], arrays: Arrays) -> Learned:
    """Raises `LookupError`, `TypeError` or `ValueError` if they are damaged."""
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("an array holds values that are not finite")
    # In version 1, objects were numbered by their position.
    ids = tuple(map(int, header.get("ids", range(1, min(header["things"], 99) + 1))))
    backbone, chosen = header.get("model"), int(header.get("pick", 1))
    if chosen not in (ids or (1,)):
        raise ValueError("its pick is not one of its objects")
    match header["method"]:
        case "auto":
            return _objects(arrays, backbone, ids, chosen)
        case "folders":
            return _folders(header, arrays, ids)
        case "classes":
            return _classes(header, arrays)
        case "each":
            return NothingShared(ids=ids)
        case "align":
            # In version 1, the header listed only the aligned object.
            ids = (
                ids
                if len(ids) == len(arrays["biases"])
                else (*range(1, len(arrays["biases"]) + 1),)
            )
            return _pose(header["kind"], arrays, _objects(arrays, backbone, ids, chosen))
        case "entropy":
            stack, confidence = (
                arrays[name].astype(np.float32) for name in ("stack", "confidence")
            )
            return CongealedStack(
                ids=ids, stack=stack, confidence=confidence, poses=_below(_POSE, arrays)
            )
        case "histogram":
            return CommonHistogram(
                backbone=backbone,
                ids=ids,
                features=header["features"],
                common=arrays["common"].astype(np.float64),
                words=arrays["words"],
                masks=_below(_MASK, arrays),
                energy=header["energy"],
                trace=tuple(header["trace"]),
                stopped=header["stopped"],
            )
    raise ValueError(f"there is no method {header['method']!r}")


def _object_arrays(learned: SharedObjects) -> Arrays:
    rows = {
        "weights": [each.classifier.weights for each in learned.objects],
        "biases": [each.classifier.bias for each in learned.objects],
        "signatures": [each.colour_signature.signature for each in learned.objects],
        "kinships": [each.colour_signature.kinship for each in learned.objects],
        "prototypes": [each.likeness.prototype for each in learned.objects],
        "likenesses": [each.likeness.usual for each in learned.objects],
        "scales": [astuple(each.scale) for each in learned.objects],
        "absences": [each.absent for each in learned.objects],
    }
    shown = [(each.id, *pair) for each in learned.objects for pair in each.shown.items()]
    rows["shown"] = [np.append(own.weights, [own.bias, id_]) for id_, _, own in shown]
    digests = {"lone": learned.lone, "stroked": [key for _, key, _ in shown]}
    return {name: np.array(values, np.float32) for name, values in rows.items()} | {
        name: np.frombuffer(" ".join(keys).encode(), np.uint8) for name, keys in digests.items()
    }


def _digests(arrays: Arrays, name: str) -> tuple[str, ...]:
    return tuple(bytes(arrays.get(name, b"")).decode().split())


def _shown(arrays: Arrays, id_: int, length: int) -> dict[str, Classifier]:
    pairs = zip(_digests(arrays, "stroked"), arrays.get("shown", ()), strict=True)
    return {
        key: Classifier(row[:-2].astype(np.float32).reshape(length), float(row[-2]))
        for key, row in pairs
        if row[-1] == id_
    }


def _objects(
    arrays: Arrays, backbone: str | None, ids: tuple[int, ...], chosen: int = 1
) -> SharedObjects:
    # What version 1 lacks gets the values that stand for "not known".
    lacking = {
        "prototypes": np.zeros((len(ids), 0)),
        "likenesses": np.zeros(len(ids)),
        "scales": np.tile(astuple(Scale()), (len(ids), 1)),
        "absences": np.full(len(ids), ObjectModel.absent),
    }
    arrays = lacking | arrays
    names = ("weights", "biases", "signatures", "kinships", *lacking)
    columns = (arrays[name].astype(np.float32) for name in names)
    objects = tuple(
        ObjectModel(
            id_,
            Classifier(weights.ravel(), float(bias)),
            ColourSignature(signature.reshape(BINS), kinship.reshape(BINS)),
            Likeness(prototype.reshape(weights.size - BINS), float(usual))
            if usual
            else Likeness.unknown(weights.size - BINS),
            Scale(*scale.reshape(2).tolist()),
            float(absent),
            _shown(arrays, id_, weights.size),
        )
        for id_, weights, bias, signature, kinship, prototype, usual, scale, absent in zip(
            ids, *columns, strict=True
        )
    )
    lone = _digests(arrays, "lone")
    return SharedObjects(backbone=backbone, ids=ids, chosen=chosen, objects=objects, lone=lone)


def _folders(header: Mapping[str, Any], arrays: Arrays, ids: tuple[int, ...]) -> FolderObjects:
    backbone, groups = header["model"], {}
    for number, name in enumerate(_class_names(header)):
        own = _below(f"{number}-", arrays)
        groups[name] = _objects(own, backbone, (1,) * bool(len(own["biases"])))
    return FolderObjects(backbone=backbone, ids=ids, groups=groups, keys=dict(header["keys"]))


def _classes(header: Mapping[str, Any], arrays: Arrays) -> ClassObjects:
    names, weights, crowd = _class_names(header), arrays["weights"].astype(np.float32), None
    if count := len(_below(_LAYER, arrays)):
        layers = tuple(arrays[f"{_LAYER}{n}"].astype(np.float32) for n in range(count))
        crowd = Crowd(Perceptron(layers), float(arrays["size"]))
        crowd.check(len(names))
    elif weights.shape[1:] != (len(names),):
        raise ValueError("its weights do not fit its classes")
    return ClassObjects(
        backbone=header["model"], ids=(1,), names=names, weights=weights, crowd=crowd
    )


def _class_names(header: Mapping[str, Any]) -> tuple[str, ...]:
    names = tuple(checked_class(str(name), "The object") for name in header["classes"])
    if not names or len(set(names)) < len(names):
        raise ValueError("its classes are missing or repeated")
    return names


def _pose_arrays(learned: CommonPose) -> Arrays:
    arrays = _object_arrays(learned.objects) | _prefixed(_POSE, learned.poses)
    if rigid := learned.rigid:
        arrays |= {"template": rigid.template.mean, "agreement": rigid.template.weights}
        arrays |= {"shape": rigid.shape, "radius": np.array(rigid.radius)}
    if family := learned.family:
        arrays |= {n: np.array(v) for n in _FAMILY if (v := getattr(family, n)) is not None}
    if upright := learned.upright:
        arrays |= _prefixed(_UPRIGHT, _pose_arrays(upright) | {"pick": np.array(upright.chosen)})
        arrays[f"{_UPRIGHT}ids"] = np.array(upright.ids)
    return arrays


def _pose(kind: Kind, arrays: Arrays, objects: SharedObjects) -> CommonPose:
    if kind not in get_args(Kind):
        raise ValueError(f"there is no kind of alignment called {kind!r}")
    rigid = upright = None
    if kind in ("outline", "rigid"):
        mean, weights, shape = (arrays[n].astype("f4") for n in ("template", "agreement", "shape"))
        rigid = RigidModel(Template(mean, weights), shape, float(arrays["radius"]))
    if kind == "turned":
        inner = _below(_UPRIGHT, arrays)
        ids = tuple(map(int, inner.get("ids", range(1, len(inner["biases"]) + 1))))
        again = _objects(inner, objects.backbone, ids, int(inner.get("pick", 1)))
        upright = _pose("class", inner, again)
    family = _family(kind, arrays) if kind in ("class", "turned") else None
    poses = _below(_POSE, arrays)
    return CommonPose.of(kind, objects, rigid=rigid, poses=poses, family=family, upright=upright)


def _family(kind: Kind, arrays: Arrays) -> ClassModel:
    if "shape" not in arrays:  # In version 1, it was a channel of a template.
        cost = 0.0 if kind == "turned" else ClassModel.turn_cost
        share = arrays["template"][..., 0] / 1.5
        arrays = arrays | {"shape": share, "turn_cost": np.array(cost), "least_lean": np.array(0)}
    features, shape = (arrays[name].astype(np.float32) for name in ("features", "shape"))
    grid, side, facing = len(features), len(shape), arrays.get("facing")
    if not (4 <= grid <= 32 and 4 <= side <= 256):
        raise ValueError("its windows have the wrong size")
    return ClassModel(
        features.reshape(grid, grid, -1),
        shape.reshape(side, side),
        arrays["frame"].reshape(3, 3),
        float(arrays["turn_cost"]),
        None if facing is None else facing.astype(np.float32).reshape(features.shape),
        float(arrays["least_lean"]),
        kind == "turned",
        arrays["up"].reshape(features.shape[-1]) if "up" in arrays else None,
        arrays["edges"].reshape(side, side, 2) if "edges" in arrays else None,
    )


def _prefixed(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def _below(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
