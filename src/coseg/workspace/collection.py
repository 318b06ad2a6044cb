"""Whether a run's pictures belong to the collection that an output folder already holds."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from coseg.core.errors import ReadError
from coseg.reading.sources import Collection, Source


def joined(
    new: Collection, old_root: Path | None, old: Mapping[str, str], *, is_clip: bool
) -> Collection | None:
    """The pictures, named as the folder's collection names them. None if they are another one.

    `old` has the digest of each picture that the folder holds a mask for.
    """
    root = new.root and new.root.resolve()
    if not old:
        return new
    if root and old_root and not is_clip and old_root in root.parents:
        for source in new.sources:
            source.name = f"{root.relative_to(old_root).as_posix()}/{source.name}"
        return Collection(new.sources, old_root, searched=new.searched)
    if root and root == old_root:
        left_out = old.keys() - {source.name for source in new.sources}
        return None if is_clip and any((root / name).is_file() for name in left_out) else new

    # Elsewhere, the same collection is known by its content: it was moved, copied or renamed.
    contents = by_content(new.sources)
    unmatched = [
        name
        for name, sha256 in old.items()
        if sha256 not in contents
        and not (root and sha256 in by_content([Source(name, root / name)]))
    ]
    is_orphaning = old_root is not None and any((old_root / name).is_file() for name in unmatched)
    return None if is_orphaning or 2 * len(unmatched) > len(old) else new


def by_content(sources: list[Source]) -> dict[str, Source]:
    """The readable sources by their digests."""
    found: dict[str, Source] = {}
    for source in sources:
        with suppress(ReadError):
            found.setdefault(source.digest, source)
    return found


def departed(collection: Collection, old: Mapping[str, str]) -> dict[str, Source | None]:
    """The old pictures that are gone, each with the source that it was renamed to, if any.

    A missing picture counts as gone only if the run has read the whole folder that held it.
    """
    root, names = collection.root, {source.name for source in collection.sources}
    missing = [name for name in old if name not in names and not (root and (root / name).exists())]
    if not missing:
        return {}
    contents = by_content(collection.sources).items()
    renamed = {sha256: source for sha256, source in contents if old.get(source.name) != sha256}
    searched = {folder.resolve() for folder in collection.searched}
    return {
        name: renamed.get(old[name])
        for name in missing
        if old[name] in renamed
        or (root and (root.is_file() or not searched.isdisjoint((root.resolve() / name).parents)))
    }
