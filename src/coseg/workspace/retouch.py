"""Masks that the user edited in the output folder become guidance, by way of the journal."""

from contextlib import suppress

import numpy as np

from coseg.core.errors import ReadError
from coseg.core.files import digest
from coseg.reading.masks import read_mask
from coseg.reading.sources import Source
from coseg.reading.written import Entry
from coseg.workspace import layout
from coseg.workspace.journal import Journal
from coseg.workspace.ledger import Ledger
from coseg.workspace.marks import Owners
from coseg.workspace.masks import MaskStore


def adopt_retouches(ledger: Ledger, journal: Journal, owners: Owners) -> list[Source]:
    """Returns the pictures whose marks have changed.

    The journal gets a copy of each mask, so from then on the file can move with its picture.
    Deleting a retouched mask withdraws it.
    """
    changed = []
    for name in ledger.names(layout.MASKS):
        entry = ledger.latest(name)
        if "image" not in entry or not (entry.get("retouched") or ledger.is_changed(name)):
            continue
        if not (owner := owners.of(entry["image"], entry["image_sha256"], entry.get("pixels"))):
            if entry.get("retouched") and owners.exists(entry["image"]):  # With other pixels.
                MaskStore(ledger).disown(name)
        elif ledger.is_changed(name):
            with suppress(ReadError):  # Then it is no mask, and blocks its own picture alone.
                changed += [owner] * _adopt(ledger, journal, entry, owner)
        elif not ledger.has(name) and not entry.get("discarded"):
            journal.record(kind="clear", **identify(owner))
            ledger.amend(name, retouched=False)
            changed.append(owner)
    return changed


def identify(source: Source, pixel_digest: str | None = None) -> dict[str, str]:
    """The fields by which an action knows its picture."""
    pixels = pixel_digest or source.read_pixels().pixel_digest
    return {"image": source.name, "sha256": source.digest, "pixels": pixels}


def _adopt(ledger: Ledger, journal: Journal, entry: Entry, owner: Source) -> bool:
    path, instances = ledger.root / entry["file"], layout.instances_name(entry["image"])
    content, mask = path.read_bytes(), read_mask(path)
    if mask.shape != owner.shape:
        return False
    is_only_saved_again = (
        not entry.get("retouched")
        and ledger.own(instances, entry["key"])
        and np.array_equal(mask, MaskStore(ledger).read(entry).mask)
    )
    if is_only_saved_again:
        ledger.amend(entry["file"], sha256=digest(content))
        return False
    journal.record(kind="retouch", mask=journal.keep_mask(content), **identify(owner))
    ledger.amend(entry["file"], sha256=digest(content), key=None, retouched=True, discarded=False)
    return True
