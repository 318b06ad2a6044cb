"""What the column titles of a key-point table mean."""

import difflib
import math
import re
import unicodedata
from dataclasses import dataclass

from coseg.core.errors import UsageError

ROLES = ("image", "x", "y", "scale", "angle")
DEGREES_PER_UNIT = {
    **dict.fromkeys(["°", "deg", "degs", "degree", "degrees"], 1.0),
    **dict.fromkeys(["rad", "rads", "radian", "radians"], 180 / math.pi),
    **dict.fromkeys(["turn", "turns"], 360.0),
}
PIXEL_UNITS = ("px", "pix", "pixel", "pixels")

# If a table has several columns for one role, the earliest name here wins.
_NAMES = {
    "image": "image filename file imagename imagefile imagepath filepath path img picture photo "
    "name frame",
    "x": "x cx xc",
    "y": "y cy yc",
    "scale": "scale radius",
    "angle": "angle rotation theta",
}
# Words that suggest a role, but not its definition: a size may be a radius or a diameter.
_HINTS = {
    "scale": "size diameter zoom sigma extent magnification r s",
    "angle": "orientation heading direction bearing azimuth tilt roll yaw rot phi ang θ",
}
_FILLERS = "in of the center centre centroid position pos coord coordinate point keypoint object"
_LABELS = "point keypoint landmark part bodypart joint"
_ANTICLOCKWISE = ("ccw", "anticlockwise", "counterclockwise")


@dataclass(frozen=True)
class Column:
    index: int
    factor: float | None = None
    """What turns its numbers into degrees, if the title names a unit."""
    sign: int = 1


def is_header(titles: list[str]) -> bool:
    """Whether separate cells speak of x and y, even if in a way that is then refused."""
    xs, ys = ({i for i, title in enumerate(titles) if _suggests(title, role)} for role in "xy")
    return bool(xs - ys and ys - xs)


def find_columns(titles: list[str], place: str) -> dict[str, Column]:
    """The column for each role. Others are ignored, unless they seem meant for a vacant role."""
    columns = {}
    for role in ROLES:
        readings = [_read(title, index, role) for index, title in enumerate(titles)]
        found = sorted(filter(None, readings), key=lambda reading: reading[0])
        if len(found) > 1 and (role != "image" or found[0][0] == found[1][0]):
            first, second = (titles[column.index] for _, column in found[:2])
            raise UsageError(f"{place} has two columns for {role}: {first!r} and {second!r}.")
        if found:
            columns[role] = found[0][1]
    used = {column.index for column in columns.values()}
    for role in (role for role in ROLES if role not in columns):
        for index, title in enumerate(titles):
            if index not in used and _suggests(title, role):
                raise UsageError(
                    f"{place}: the column {title!r} is not understood. If it is {_meaning(role)}, "
                    f"call it {role}. Otherwise convert or remove it."
                )
        if role in ROLES[:3]:
            raise UsageError(f"{place} has no column called {role}, only {', '.join(titles)}.")
    return columns


def label_column(titles: list[str], taken: dict[str, Column]) -> int | None:
    """The column that names each point, if there is one."""
    used = {column.index for column in taken.values()}
    free = {
        "".join(_words(title)): index for index, title in enumerate(titles) if index not in used
    }
    things = (thing + end for thing in _LABELS.split() for end in ("name", "", "label", "id"))
    return next((free[title] for title in (*things, "name", "label", "id") if title in free), None)


def _read(title: str, index: int, role: str) -> tuple[int, Column] | None:
    """The rank of the title's name, and its column, if every word of it is understood."""
    words, factor, sign = [], None, 1
    for word in _words(title):
        if role == "angle" and word in DEGREES_PER_UNIT and factor is None:
            factor = DEGREES_PER_UNIT[word]
        elif role == "angle" and word in ("cw", "clockwise", *_ANTICLOCKWISE):
            sign = -1 if word in _ANTICLOCKWISE else 1
        elif word not in _FILLERS.split() and not (role in ROLES[1:4] and word in PIXEL_UNITS):
            words.append(word)
    names = _NAMES[role].split()
    if "".join(words) in names:
        return names.index("".join(words)), Column(index, factor, sign)
    if words and all(word in names for word in words):  # Such as "rotation angle".
        return len(names), Column(index, factor, sign)
    return None


def _suggests(title: str, role: str) -> bool:
    words, names = _words(title), _NAMES[role].split()
    if any(word in names for word in words):
        return True
    if role not in _HINTS:
        return False
    if not {"file", "image", "img"} & set(words) and set(_HINTS[role].split()) & set(words):
        return True
    is_misspelt = any(difflib.get_close_matches(word, names, 1, 0.8) for word in words)
    has_unit = role == "angle" and any(word in DEGREES_PER_UNIT for word in words)
    return is_misspelt or has_unit or any(name in "".join(words) for name in names)


def _words(title: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", title)).casefold()
    joined = re.sub(r"(anti|counter)[- _]", r"\1", spaced)
    return re.findall(r"[^\W\d_]+|\d+|[°%]", joined)


def _meaning(role: str) -> str:
    return {
        "image": "the image's file name",
        "scale": "the radius in pixels of a window around the object",
        "angle": "the angle in degrees, clockwise",
    }.get(role, f"{role} in pixels")
