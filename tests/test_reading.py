import struct

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from halflit import InputError
from halflit.data import File, Layout, audio, images, read
from halflit.data.kinds import as_files
from halflit.data.labels import class_numbers
from samples import Notices, encoded, image_table, stripes, write_folder


def test_folder_roles(tmp_path):
    kept = ["cat/a.png", "cat/kittens/b.JPG", "loose.png", "Unlabeled/c.png"]
    for name in [*kept, ".hidden.png", "cat/._a.png", "cat/Thumbs.db", "__MACOSX/cat/a.png", "notes.docx"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "cat" / "loop").symlink_to(tmp_path)
    notices = Notices()
    examples = read(tmp_path, listener=notices)
    assert dict(zip(examples.ids, examples.labels, strict=True)) == dict(
        zip(kept, ["cat", "cat", None, None], strict=True)
    )
    assert notices.text == "Left out, as they are not image files: notes.docx.\n"


@pytest.mark.parametrize(
    "names", [("train/a/1.png", "test/a/1.png"), ("train/1.png", "test/1.png"), ("train-0.parquet", "test.parquet")]
)
def test_a_folder_of_splits_is_refused(tmp_path, names):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(InputError, match="test split"):
        read(tmp_path)


def test_shards_are_read_in_numeric_order_with_ids_as_typed(tmp_path):
    table = image_table(4, labelled=2).rename(columns={"label": "Label"}).assign(id=["007", "008", "009", "010"])
    table[:2].to_parquet(tmp_path / "part-2.parquet")
    table[2:].to_parquet(tmp_path / "part-10.parquet")
    examples = read(tmp_path)
    assert examples.ids.tolist() == ["007", "008", "009", "010"]
    assert examples.labels.tolist() == ["across", "down", None, None]


def test_image_cells_may_point_to_files(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(np.full((2, 2), 9, np.uint8)))
    pd.DataFrame({"image": [{"bytes": None, "path": "a.png"}, None]}).to_parquet(tmp_path / "t.parquet")
    pixels, unreadable = images.decode(as_files(read(tmp_path / "t.parquet").inputs["image"]), (2, 2))
    assert pixels[0].ravel().tolist() == [9] * 4
    assert list(unreadable) == [1]


def test_columns_choose_among_images(tmp_path):
    image_table(4).assign(mask=[b"other"] * 4).to_parquet(tmp_path / "t.parquet")
    inputs = read(tmp_path / "t.parquet", Layout(inputs=("mask",))).inputs
    assert (list(inputs), inputs["mask"][0].content) == (["mask"], b"other")


def test_partitions_give_their_column_and_a_stray_picture_is_passed_over(tmp_path):
    pd.DataFrame({"x": [1, 2, 3], "label": ["a b", None, "c"]}).to_parquet(tmp_path, partition_cols=["label"])
    (tmp_path / "preview.png").touch()
    examples = read(tmp_path)
    assert dict(zip(examples.inputs["x"], examples.labels, strict=True)) == {1: "a b", 2: None, 3: "c"}


@pytest.mark.parametrize("y", [[3, -1, 4], [3.0, np.nan, 4.0], ["3", "", "4"], [b"3", b"", b"4"], [[3], [-1], [4]]])
def test_npz_markers(tmp_path, y):
    np.savez(tmp_path / "a.npz", X=np.zeros((3, 2)), y=y)
    assert read(tmp_path / "a.npz").labels.tolist() == ["3", None, "4"]


def test_npz_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.zeros((2, 2)), y=np.array(["a", None]))
    with pytest.raises(InputError, match="not objects"):
        read(tmp_path / "a.npz")


def test_label_spellings():
    notices = Notices()
    cells = ["Cat", "cat ", "cat", "CAT", "a", "A", 1, "1.0", "007", " ", float("nan"), "NA", "?"]
    expected = ["cat", "cat", "cat", "cat", "a", "A", "1", "1", "007", None, None, "NA", None]
    classes, numbers = class_numbers([str(cell) if cell == 1 else cell for cell in cells], "?", notices)
    assert [classes[number] if number >= 0 else None for number in numbers] == expected
    assert "one class, 'cat'" in notices.text


def test_ids_stay_unique_when_a_pool_is_added(tmp_path):
    joined = read(write_folder(tmp_path / "a", 4, 2)).with_pool(read(write_folder(tmp_path / "b", 4, 2)))
    assert len(set(joined.ids)) == 8
    assert joined.ids[4] == "b/across/000.png"
    assert joined.is_labelled.tolist() == [True] * 2 + [False] * 6


def test_a_pool_inside_the_folder_is_read_once(photos):
    pool = (photos / "unlabelled").rename(photos / "the rest")
    joined = read(photos).with_pool(read(pool))
    assert (len(joined), joined.is_labelled.sum()) == (40, 8)


def test_every_mode_is_decoded_as_it_is_seen():
    red = Image.new("RGB", (8, 8), (200, 0, 0))
    seen = {
        encoded(red.quantize()): (200, 0, 0),
        encoded(red.convert("CMYK"), "TIFF"): (200, 0, 0),
        encoded(red.resize((300, 200)), "JPEG", quality=100): (200, 0, 0),
        encoded(Image.new("RGBA", (8, 8), (0, 0, 0, 0))): (255, 255, 255),
        encoded(Image.new("1", (8, 8), 1)): (255, 255, 255),
        encoded(np.full((8, 8), 100 * 257, np.uint16)): (100, 100, 100),
    }
    pixels, unreadable = images.decode([File("", content) for content in seen], (4, 4))
    assert not unreadable
    np.testing.assert_allclose(pixels[:, 2, 2], list(seen.values()), atol=1)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_exif_rotation_is_applied(tmp_path, kind):
    upright, exif = np.arange(6, dtype=np.uint8).reshape(2, 3), Image.Exif()
    exif[0x0112] = 6  # turn clockwise to view
    (tmp_path / "a").write_bytes(encoded(np.rot90(upright).copy(), kind, exif=exif))
    files = [File("", tmp_path / "a")]
    assert images.sizes(files) == [(2, 3)]
    assert images.decode(files, (2, 3))[0][0, ..., 0].tolist() == upright.tolist()


def test_damaged_exif_leaves_an_image_readable():
    # The orientation is sound, and the resolution is text where a fraction belongs.
    tags = struct.pack("<IH HHII HHI4s I", 8, 2, 0x0112, 3, 1, 6, 0x011A, 2, 3, b"72", 0)
    pixels = np.zeros((2, 3), np.uint8)
    assert images.open_image(encoded(pixels, "JPEG", exif=b"Exif\0\0II*\0" + tags), 9).size == (2, 3)
    assert images.open_image(encoded(pixels, exif=b"Exif\0\0not tags"), 9).size == (3, 2)


@pytest.mark.parametrize("levels", [np.float32([[np.nan, 200]]), np.int32([[0, 70_000]])])
def test_levels_above_white_are_not_clipped(levels):
    with pytest.raises(ValueError, match="what is white"):
        images.open_image(encoded(levels, "TIFF"), 9)


@pytest.mark.parametrize("processes", [True, False])
def test_a_late_colour_image_keeps_earlier_grey_ones_intact(processes):
    grey, _ = stripes(300)
    contents = [*map(encoded, grey), b"broken", encoded(Image.new("RGB", (12, 12), "blue"))]
    pixels, unreadable = images.decode([File("name", content) for content in contents], (12, 12), processes=processes)
    assert (pixels[:300] == grey[..., None]).all()
    assert pixels[301, 0, 0].tolist() == [0, 0, 255]
    assert list(unreadable) == [300]


def test_an_image_given_for_a_sound_is_named():
    file = File("row 0", Image.new("L", (2, 2)))
    assert audio.durations([file]) == []
    with pytest.raises(ValueError, match="an image or an array"):
        audio.read_samples(file, None)


def test_ids_in_bytes_are_text(tmp_path):
    ids = ["é".encode(), b"\xff"]
    pd.DataFrame({"id": ids, "x": [1, 2]}).to_parquet(tmp_path / "t.parquet")
    np.savez(tmp_path / "t.npz", X=np.zeros((2, 2)), id=ids)
    assert read(tmp_path / "t.parquet").ids.tolist() == read(tmp_path / "t.npz").ids.tolist() == ["é", "\\xff"]
    assert read(tmp_path / "t.parquet").columns == ["x"]


def test_one_file_does_not_stand_for_its_folder(photos, tmp_path):
    with pytest.raises(InputError, match=r"000.png is read as part of"):
        read(photos).with_pool(read(photos / "across/000.png"))
    (tmp_path / "export.txt").write_text("x\tlabel\n1\ta\n")
    assert read(tmp_path / "export.txt").labels.tolist() == ["a"]


def test_a_pool_among_the_shards_cannot_keep_its_labels(tmp_path):
    (pool := tmp_path / "pool").mkdir()
    image_table(4, labelled=4).to_parquet(tmp_path / "first.parquet")
    image_table(6, labelled=0).to_parquet(pool / "second.parquet")
    assert read(tmp_path).with_pool(read(pool)).is_labelled.sum() == 4
    image_table(6, labelled=6).to_parquet(pool / "second.parquet")
    with pytest.raises(InputError, match="Move it out"):
        read(tmp_path).with_pool(read(pool))
