"""Each picture's files in the output folder: writing them, and reading them back."""

import base64
import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
from PIL import Image

from coseg.core.arrays import Mask
from coseg.core.files import digest
from coseg.core.picture import Picture
from coseg.core.segmentation import DEFAULT_LABEL, Instance, Segmentation, SoftMap
from coseg.outlines.finish import Outline, finish
from coseg.outlines.instances import as_given, conformed, instances_of, split_instances
from coseg.reading.images import encode
from coseg.reading.masks import encode_labels, encode_mask, read_mask
from coseg.reading.sources import Moment, Source
from coseg.reading.written import Entry
from coseg.reports.previews import instance_preview
from coseg.workspace import layout
from coseg.workspace.ledger import Ledger

MOMENT = tuple(field.name for field in fields(Moment))


@dataclass(frozen=True)
class MaskFiles:
    """The contents of a picture's files. They are encoded where it is cut, by a worker if any."""

    mask: bytes
    instances: bytes
    preview: bytes
    pixel_digest: str

    @classmethod
    def of(cls, picture: Picture, found: Segmentation, classes: tuple[str, ...] = ()) -> MaskFiles:
        """`classes` are those of the object that was applied. Their order gives the colours."""
        shown = instance_preview(picture.overview.rgb, replace(found, classes=classes))
        return cls(encode_mask(found.mask), encode_labels(found.ids), shown, picture.pixel_digest)


class MaskStore:
    """A mask's entry in the ledger holds all else that is known about its picture."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def entries(self) -> dict[str, Entry]:
        """By image name, including masks that the user has since changed or deleted."""
        entries = map(self._ledger.latest, self._ledger.names(layout.MASKS))
        return {e["image"]: e for e in entries if "image" in e and not e.get("discarded")}

    def current(self) -> dict[str, Entry]:
        """Those whose masks are there, and are what their entries describe."""
        entries = ((name, self._ledger.own(e["file"])) for name, e in self.entries().items())
        return {name: entry for name, entry in entries if entry}

    def keep(self, source: Source, found: Segmentation, files: MaskFiles, key: str) -> None:
        ledger, name, content = self._ledger, layout.mask_name(source.name), files.mask
        guidance = source.guidance
        is_retouch = source.marks.is_retouch_alone
        if is_retouch and guidance and guidance.finished and guidance.finished.path:
            content = guidance.finished.path.read_bytes()  # The user's file stays as it is.
        if ledger.is_changed(name) and (ledger.root / name).read_bytes() != content:
            reason = f"It is not a mask of {source.name} as that is now. Move it away to get one."
            ledger.block(name, reason)
            return
        self._discard_crops(source.name)
        ledger.write(layout.preview_name(source.name), files.preview, key)
        ledger.write(layout.instances_name(source.name), files.instances, key)
        notes: dict[str, Any] = {
            "image": source.name,
            "image_sha256": source.digest,
            "pixels": files.pixel_digest,
        }
        notes |= {"soft": _soft(found), "retouched": is_retouch, "shapes": _shapes(found)}
        ledger.write(name, content, key, **notes, facts=describe(found) | _moment(source))

    def keep_retouched(
        self, source: Source, new_class: str | None, classes: tuple[str, ...]
    ) -> None:
        """Bring a picture's other files up to date with its retouched mask.

        With `new_class`, its instances stay, and that class is for what none of them is near.
        """
        picture, entry = source.read(), self._ledger.latest(layout.mask_name(source.name))
        found = replace(finish(picture, Outline(1.0)), transform=_transform(entry["facts"]))
        if new_class:
            kept = self._instances(entry, found.mask, new_class)
            found = replace(found, instances=as_given(kept))
        files = MaskFiles.of(picture, found, classes)
        self.keep(source, found, files, digest("retouched", source.key))
        moment = {name: entry["facts"][name] for name in MOMENT if name in entry["facts"]}
        self._ledger.amend(entry["file"], facts=describe(found) | moment)

    def recall(self, source: Source, key: str) -> Segmentation | None:
        """The picture's answer, if its files are there and were made from the same things."""
        mask, *others = layout.names_for(source.name)
        entry = self._ledger.own(mask, key)
        is_whole = all(self._ledger.own(n, key) or self._ledger.is_changed(n) for n in others)
        if not (entry and is_whole and entry["image"] == source.name):
            return None
        if not _moment(source).items() <= entry["facts"].items():
            self._ledger.amend(mask, facts=entry["facts"] | _moment(source))
        return self.read(entry)

    def read(self, entry: Entry) -> Segmentation:
        facts, name = entry["facts"], layout.instances_name(entry["image"])
        if entry["key"] and self._ledger.own(name, entry["key"]):
            ids, is_enough = (
                _decode((self._ledger.root / name).read_bytes()),
                not entry.get("shapes"),
            )
        else:
            ids, is_enough = read_mask(self._ledger.root / entry["file"]), False
        instances = (
            _described(instances_of(ids), facts) if is_enough else self._instances(entry, ids > 0)
        )
        soft = entry.get("soft")
        soft = soft and SoftMap(tuple(soft["box"]), _decode(base64.b64decode(soft["png"])))
        return Segmentation(ids.shape, instances, facts["score"], _transform(facts), soft)

    def fitted(self, entry: Entry, mask: Mask) -> Segmentation:
        """An entry's instances within its mask as that is now."""
        return Segmentation(mask.shape, self._instances(entry, mask), entry["facts"]["score"])

    def _instances(
        self, entry: Entry, mask: Mask, new_class: str = DEFAULT_LABEL
    ) -> tuple[Instance, ...]:
        """Those that an entry lists, though its label image or its mask may have been changed."""
        facts, name = entry["facts"], layout.instances_name(entry["image"])
        listed = facts.get("instances", ())
        if shapes := entry.get("shapes"):
            found = tuple(
                Instance(
                    e["id"], "", tuple(e["box"]), e["area"], 1, mask.shape, base64.b64decode(s)
                )
                for e, s in zip(listed, shapes)
            )
        elif listed and self._ledger.own(name):
            found = instances_of(_decode((self._ledger.root / name).read_bytes()))
        else:
            found = split_instances(mask)
        if any(each.shape != mask.shape for each in found):
            found = split_instances(mask)
        return conformed(_described(found, facts), mask, new_class)

    def discard(self, image: str) -> None:
        """Delete what coseg made for a picture. A mask that the user retouched stays."""
        mask = layout.mask_name(image)
        if self._ledger.latest(mask).get("retouched"):
            self.disown(mask)
        self._discard_crops(image)
        for name in layout.names_for(image):
            self._ledger.discard(name)
        if self._ledger.latest(mask):
            self._ledger.amend(mask, discarded=True)

    def _discard_crops(self, image: str) -> None:
        self._ledger.discard(layout.crop_name(image))
        facts = self._ledger.latest(layout.mask_name(image)).get("facts", {})
        for each in facts.get("instances", ()):
            self._ledger.discard(layout.instance_crop_name(image, each["id"]))

    def disown(self, mask: str) -> None:
        """Treat a retouched mask as the user's own file again, which is never replaced."""
        self._ledger.amend(mask, sha256="", retouched=False)


def describe(found: Segmentation) -> dict[str, Any]:
    """What the report says about a segmentation."""
    facts: dict[str, Any] = {"present": found.present, "score": found.score}
    facts["instances"] = [
        {"id": each.id, "box": list(each.box), "area": each.area, "confidence": each.confidence}
        | ({} if each.label == DEFAULT_LABEL else {"class": each.label})
        | ({} if each.transform is None else {"transform": each.transform.tolist()})
        for each in found.instances
    ]
    if given := [each.id for each in found.instances if each.given]:
        facts["given"] = given
    return facts if found.transform is None else facts | {"transform": found.transform.tolist()}


def _described(instances: Sequence[Instance], facts: dict[str, Any]) -> tuple[Instance, ...]:
    listed, given = {e["id"]: e for e in facts.get("instances", ())}, set(facts.get("given", ()))
    other = {**next(iter(listed.values()), {}), "confidence": facts["score"]}
    return tuple(
        replace(
            each,
            label=listed.get(each.id, other).get("class", DEFAULT_LABEL),
            confidence=listed.get(each.id, other)["confidence"],
            given=each.id in given,
            transform=_transform(listed.get(each.id, {})),
        )
        for each in instances
    )


def _shapes(found: Segmentation) -> list[str] | None:
    """Each instance's pixels, where a label image alone cannot be relied on to give them back.

    Given instances may overlap, and classes must outlast the deletion of that image.
    """
    if len({each.label for each in found.instances}) < 2 and not any(
        each.given for each in found.instances[1:]
    ):
        return None
    return [base64.b64encode(each.packed).decode() for each in found.instances]


def _moment(source: Source) -> dict[str, Any]:
    values = asdict(source.moment) if source.moment else {}
    return {name: value for name, value in values.items() if value is not None}


def _transform(facts: dict[str, Any]) -> np.ndarray | None:
    return np.array(facts["transform"]) if "transform" in facts else None


def _soft(found: Segmentation) -> dict[str, Any] | None:
    if found.soft is None:
        return None
    png = base64.b64encode(encode(found.soft.levels, ".png")).decode()
    return {"box": list(found.soft.box), "png": png}


def _decode(png: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))
