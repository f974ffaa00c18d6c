"""torchvision rounds a region to whole cells and leaves out a map's last row and column, so these regions suit it."""

import pytest
import torch
from box_kernels import exclusive, run_kernels
from torchvision import ops

DEVICES = ["cpu", pytest.param("cuda:0", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


@pytest.mark.parametrize("device", DEVICES)
def test_pooling_suppression_and_overlaps(device):
    torch.manual_seed(0)
    maps = torch.randn(2, 5 * 16, 20, 24, requires_grad=True)
    corners = 16 * torch.randint(8, (60, 2))
    regions = torch.cat(
        [torch.randint(2, (60, 1)), corners, corners + 16 * torch.randint(1, 12, (60, 2)) - 1], 1
    ).float()
    corners = torch.randint(200, (1500, 2))
    boxes = torch.cat([corners, corners + torch.randint(80, (1500, 2))], 1).float()
    gradient = torch.randn(60, 5)
    ours = run_kernels(maps.detach(), regions, boxes, gradient, bins=4, scale=1 / 16, threshold=0.5, device=device)

    bins = ops.ps_roi_pool(maps, exclusive(regions), 4, 1 / 16)
    bins.mean((2, 3)).backward(gradient)
    torch.testing.assert_close(ours["bins"], bins)
    torch.testing.assert_close(ours["votes"], bins.mean((2, 3)))
    torch.testing.assert_close(ours["map_gradient"], maps.grad)
    kept = ops.nms(exclusive(boxes), -torch.arange(1500.0), 0.5)
    assert 100 < len(kept) < 1400
    assert ours["survivors"].nonzero().flatten().tolist() == kept.tolist()
    torch.testing.assert_close(ours["overlaps"], ops.box_iou(exclusive(regions[:, 1:]), exclusive(boxes)))


@pytest.mark.parametrize("device", DEVICES)
def test_no_regions_and_no_boxes(device):
    nothing = [torch.zeros(0, columns) for columns in (5, 4, 2)]
    ours = run_kernels(torch.ones(1, 18, 4, 4), *nothing, bins=3, scale=1, threshold=0.5, device=device)
    assert ours["votes"].shape == (0, 2)
    assert ours["survivors"].shape == (0,)
    assert torch.equal(ours["map_gradient"], torch.zeros(1, 18, 4, 4))
