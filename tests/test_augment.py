import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps
from torch.testing import assert_close

from halflit.augment import RandAugment, RandomWarp, TowardNeighbours, colour
from halflit.augment.geometry import warp
from halflit.augment.strong import cut_out
from halflit.neighbours.search import nearest_neighbours


def test_each_row_gets_its_own_draw():
    torch.manual_seed(0)
    views = RandomWarp()(torch.rand(1, 3, 8, 8).expand(20, -1, -1, -1))
    assert len(views.flatten(1).unique(dim=0)) == 20


def test_zero_limits_change_nothing():
    images = torch.rand(4, 3, 6, 10)
    assert_close(RandomWarp(shift=0, rotate=0, zoom=0, shear=0, bend=0)(images), images)


def test_a_quarter_turn_is_rigid_on_a_wide_image():
    image = torch.rand(1, 1, 4, 8)
    turned = warp(image, torch.tensor([[[0.0, -1, 0], [1, 0, 0]]]))
    assert_close(turned[..., 2:6], image[..., 2:6].rot90(1, (2, 3)))


def test_warping_keeps_full_precision_under_autocast():
    images = torch.rand(2, 1, 30, 30)
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(warp(images, torch.eye(2, 3).expand(2, 2, 3)), images)


@pytest.mark.parametrize(
    ("ours", "pillow"),
    [
        (colour.autocontrast, ImageOps.autocontrast),
        (colour.equalise, ImageOps.equalize),
        (lambda x: colour.brightness(x, torch.tensor(1.4)), lambda image: ImageEnhance.Brightness(image).enhance(1.4)),
        (lambda x: colour.saturation(x, torch.tensor(0.3)), lambda image: ImageEnhance.Color(image).enhance(0.3)),
        (lambda x: colour.contrast(x, torch.tensor(1.7)), lambda image: ImageEnhance.Contrast(image).enhance(1.7)),
        (lambda x: colour.sharpness(x, torch.tensor(0.2)), lambda image: ImageEnhance.Sharpness(image).enhance(0.2)),
        (lambda x: colour.posterise(x, torch.tensor(4.0)), lambda image: ImageOps.posterize(image, 4)),
        (lambda x: colour.solarise(x, torch.tensor(0.5)), lambda image: ImageOps.solarize(image, 128)),
    ],
)
def test_tone_operations_agree_with_pillow(ours, pillow):
    pixels = (40 + 150 * np.random.default_rng(0).beta(2, 3, (256, 256, 3))).astype(np.uint8)
    result = 255 * ours(torch.tensor(pixels).permute(2, 0, 1)[None] / 255)[0].permute(1, 2, 0)
    expected = torch.tensor(np.array(pillow(Image.fromarray(pixels)))).float()
    assert_close(result[1:-1, 1:-1], expected[1:-1, 1:-1], atol=5 if ours is colour.equalise else 1.6, rtol=0)


@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (3, 1, 5, 9), (30, 3, 8, 8), (15, 2, 4, 4)])
def test_strong_views_keep_their_shape_and_range_even_for_flat_images(shape):
    torch.manual_seed(0)
    for images in (torch.rand(shape), torch.zeros(shape), torch.ones(shape)):
        views = RandAugment(operations=8)(images)
        assert views.shape == shape
        assert 0 <= views.min() <= views.max() <= 1 + 1e-6


def test_strong_views_stay_with_their_rows_and_differ_between_them():
    torch.manual_seed(0)
    levels = (torch.arange(50) / 255).view(-1, 1, 1, 1).expand(-1, 3, 4, 4)
    assert_close(RandAugment(magnitude=0, cutout=0)(levels), levels)
    views = RandAugment(cutout=0)(torch.rand(1, 3, 8, 8).expand(100, -1, -1, -1))
    assert len(views.flatten(1).unique(dim=0)) > 80


def test_cutout_greys_one_rectangle_in_each_row():
    torch.manual_seed(0)
    grey = cut_out(torch.zeros(50, 1, 20, 20), 0.5)[:, 0] == 0.5
    heights, widths = grey.any(2).sum(1), grey.any(1).sum(1)
    assert torch.equal(grey.sum((1, 2)), heights * widths)
    assert heights.min() < 3 < 8 < heights.max() <= 10


def test_neighbours_match_brute_force():
    torch.manual_seed(0)
    rows = torch.randn(60, 4)
    assert torch.equal(nearest_neighbours(rows, 5), torch.cdist(rows, rows).argsort(1)[:, 1:6])


def test_rows_move_along_the_line_to_a_neighbour():
    pool = torch.tensor([[0.0, 0], [2, 4], [9, -9]])
    moved = TowardNeighbours(pull=0.5)(pool[[0] * 50], torch.tensor([[1]] * 50), pool)
    assert_close(moved[:, 1], 2 * moved[:, 0])
    assert 0 <= moved[:, 0].min() < 0.5 < moved[:, 0].max() <= 1
