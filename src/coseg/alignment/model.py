"""What alignment learns from a group."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from coseg.alignment.classes import ClassModel
from coseg.alignment.rigid import RigidModel
from coseg.core.arrays import Array
from coseg.core.method import Learned
from coseg.objects.model import SharedObjects

Kind = Literal["none", "outline", "rigid", "class", "turned"]


@dataclass(frozen=True, kw_only=True)
class CommonPose(Learned):
    """`kind` says where poses and masks come from.

    - outline: both from pixels.
    - rigid: poses from pixels, masks from the object model and the shape.
    - class: poses from masks and deep features, masks as for rigid.
    - turned: a class at all angles. Deep features suffer from that, so each picture is first
      turned by `family`, and `upright` is learned on the turned pictures.
    """

    method = "align"
    kind: Kind
    objects: SharedObjects
    rigid: RigidModel | None = None
    poses: Mapping[str, Array] = field(default_factory=dict)
    """The sample's poses under `rigid`, by picture digest."""
    family: ClassModel | None = None
    upright: "CommonPose | None" = None
