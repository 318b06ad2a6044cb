"""Make tests/released/VERSION.zip: what a release stores, from the synthetic sample.

Run it with that release installed. The tests open these files with today's code.
"""

import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from PIL import Image

import coseg
from coseg.editor.session import Session

SIZE = (240, 180)
FAST = {"quality": "fast"}


def fill(root: Path) -> None:
    photos, frames = root / "photos", root / "frames"
    photos.mkdir(), frames.mkdir()
    for path in sorted((Path(coseg.__file__).parent / "sample").iterdir())[:4]:
        Image.open(path).resize(SIZE, Image.Resampling.LANCZOS).save(photos / path.name, quality=85)
    for number in range(3):
        frame = Image.open(photos / "1.jpg").crop((4 * number, 0, 200 + 4 * number, 180))
        frame.save(frames / f"{number}.jpg", quality=85)

    options = coseg.ExportOptions(label="cup", polygons=True)
    coseg.cosegment(photos, output=root / "segment", export="coco", export_options=options, **FAST)
    coseg.cosegment(sorted(photos.iterdir())[::2], output=root / "histogram", method="histogram")
    coseg.congeal(photos, output=root / "align", **FAST)
    points = [(85, 100, 70), (150, 85, 60), (120, 100, 70), (60, 117, 60)]
    coseg.congeal(photos, output=root / "entropy", method="entropy", keypoints=points)
    coseg.track(frames, output=root / "track", box={0: (25, 47, 145, 152)}, **FAST)
    coseg.Index.build(photos, root / "index")
    actions = [
        {"kind": "pick", "number": 1},
        {"id": 0, "kind": "stroke", "label": 1, "radius": 3, "points": [[220, 15], [225, 15]]},
        {"id": 1, "kind": "accept"},
        {"id": 2, "kind": "absent"},
        {"id": 3, "kind": "box", "box": [5, 60, 120, 175]},
        {"id": 3, "kind": "absent"},
        {"kind": "undo"},
        {"id": 0, "kind": "click", "points": [[80, 100]]},
    ]
    with Session(photos, root / "edit", **FAST).running() as session:
        for action in actions:
            session.wait()
            session.act(action)
        session.wait()


if __name__ == "__main__":
    target = Path(sys.argv[1]) / f"{coseg.__version__}.zip"
    root = Path(tempfile.gettempdir(), "coseg-release")
    root.mkdir()
    try:
        fill(root)
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(filter(Path.is_file, root.rglob("*"))):
                if path.parent.name != "aligned":  # They are large, and plain pictures.
                    archive.write(path, path.relative_to(root))
    finally:
        shutil.rmtree(root)
