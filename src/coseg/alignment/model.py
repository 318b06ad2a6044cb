"""What alignment learns from a group."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from coseg.alignment.classes import ClassModel
from coseg.alignment.rigid import RigidModel
from coseg.core.arrays import Array
from coseg.core.errors import UsageError
from coseg.core.method import Landmark, Learned
from coseg.objects.model import SharedObjects

Kind = Literal["none", "outline", "rigid", "class", "turned"]


@dataclass(frozen=True, kw_only=True)
class CommonPose(Learned):
    """`kind` says where poses and masks come from.

    - outline: both from pixels.
    - rigid: poses from pixels, masks from the object model and the shape.
    - class: poses from matches between deep features, masks as for rigid.
    - turned: a class at all angles. Deep features suffer from that, so each picture is first
      turned by `family`, and `upright` is learned on the turned pictures.
    """

    method = "align"
    kind: Kind
    objects: SharedObjects
    rigid: RigidModel | None = None
    poses: Mapping[str, Array] = field(default_factory=dict)
    """Where the search for each of the sample's poses starts, by picture digest."""
    family: ClassModel | None = None
    upright: CommonPose | None = None

    @classmethod
    def of(cls, kind: Kind, objects: SharedObjects, **models: Any) -> Self:
        numbers: dict[str, Any] = {"ids": objects.ids, "chosen": objects.chosen}
        return cls(kind=kind, objects=objects, backbone=objects.backbone, **numbers, **models)

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return self.objects.landmarks

    def choosing(self, pick: int) -> Self:
        """The poses belong to one object, so another comes without them."""
        return self if pick == self.chosen else self.of("none", self.objects.choosing(pick))

    def check_width(self, width: int) -> None:
        if self.family and self.family.features.shape[2] != width:
            raise UsageError("The saved object is damaged: it does not fit the network.")
        if self.upright:
            self.upright.objects.check_width(width)
            self.upright.check_width(width)
