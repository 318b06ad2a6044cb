"""The formats by name."""

from coseg.exports.base import Format
from coseg.exports.cutout import Cutout, Frames
from coseg.exports.datasets import Coco, Labelme, Voc, Yolo
from coseg.exports.mask_files import Colmap, Kohya, Meshroom, Nerfstudio, Templated

FORMAT_CLASSES: dict[str, type[Format]] = {
    "cutout": Cutout,
    "colmap": Colmap,
    "nerfstudio": Nerfstudio,
    "meshroom": Meshroom,
    "kohya": Kohya,
    "coco": Coco,
    "yolo": Yolo,
    "voc": Voc,
    "labelme": Labelme,
    "mask": Templated,
    "frames": Frames,
}
