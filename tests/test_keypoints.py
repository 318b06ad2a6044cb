"""The titles and units of key-point tables."""

import re
from dataclasses import astuple

import pytest

from coseg.core.errors import UsageError
from coseg.reading.keypoints import read_keypoints, read_named_points


def read(tmp_path, text):
    (tmp_path / "k.csv").write_text(text, "utf-8")
    return [(name, *astuple(point)) for name, point, _ in read_keypoints(tmp_path / "k.csv")]


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,scale (px),angle (deg)\na.jpg,1,2,30,90",
        "filename,x_px,y_px,Scale [pixels],Angle [°]\na.jpg,1,2,30,90",
        "File Name;centerX;centerY;radius;Rotation angle\na.jpg;1;2;30;90",
        "image_path,X (px),Y (px),scale_px,angle_rad\na.jpg,1,2,30,1.5707963",
        "image,cx,cy,scale,angle (counter-clockwise degrees)\na.jpg,1,2,30,-90",
        "image,x,y,scale,angle\na.jpg,1 px,2px,30 px,1.5707963 rad",
        "image,x,y,scale,angle\na.jpg,1,2,30,90°",
        ",name,image,x,y,x_error,scale,angle,file size,note\n0,Tom,a.jpg,1,2,9,30,90,5,ok",
        "Points: x, y and more\nimage,x,y,scale,angle\na.jpg,1,2,30,90\nimage,x,y,scale,angle",
    ],
)
def test_titles_and_units_are_understood(tmp_path, text):
    assert read(tmp_path, text) == [("a.jpg", 1, 2, 30, pytest.approx(90))]


@pytest.mark.parametrize(
    "title",
    ["scale (mm)", "scale %", "size", "diameter", "scael", "Angel", "orientation", "angle (grad)"],
)
def test_a_column_that_seems_meant_is_named(tmp_path, title):
    with pytest.raises(UsageError, match=re.escape(repr(title))):
        read(tmp_path, f"image,x,y,{title}\na.jpg,1,2,3")


@pytest.mark.parametrize(
    "text",
    [
        "image,point,x,y\na.jpg,nose,1,2",
        "Name;File;X;Y\nnose;a.jpg;1;2",
        "image,id,Keypoint name,x,y\na.jpg,7,nose,1,2",
        "image\tbody_part\tx\ty\r\na.jpg\t nose \t1\t2",
    ],
)
def test_points_to_carry_have_names(tmp_path, text):
    (tmp_path / "k.csv").write_text(text, "utf-8")
    assert [row[:4] for row in read_named_points(tmp_path / "k.csv")] == [("a.jpg", "nose", 1, 2)]


def test_other_columns_are_ignored(tmp_path):
    text = "image,x,y,score,label,id,file size,date,class\na.jpg,1,2,3,4,5,6,7,8"
    assert read(tmp_path, text) == [("a.jpg", 1, 2, None, None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,x (µm),y (µm)\na.jpg,1,2", r"'x \(µm\)' is not understood"),
        ("image,x_norm,y_norm\na.jpg,1,2", "'x_norm' is not understood"),
        ("image,x,y\na.jpg,0.3,0.5", "between 0 and 1"),
        ("image,x,y,angle,angle_rad\na.jpg,1,2,3,4", "two columns for angle"),
        ("image,x,y,angle_deg\na.jpg,1,2,3 rad", "row 2: angle is '3 rad'"),
        ("image,x,y\na.jpg,1 mm,2", "row 2: x is '1 mm'"),
        ("image,x,y,\na.jpg,1,2,30", "Column 4 .* no title"),
        ("image;x;y\na.jpg;1.200;2,5", "'1.200' may mark thousands"),
        ("specimen,x,y\na.jpg,1,2", "no column called image"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, text)
