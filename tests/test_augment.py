import torch
from torch.testing import assert_close

from halflit.augment import RandomWarp
from halflit.augment.geometry import warp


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
