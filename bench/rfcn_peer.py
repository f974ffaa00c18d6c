"""R-FCN on torchvision's parts: a ResNet-50 with frozen norms, its region proposal network, and its pooling."""

import torch
import torch.nn.functional as F
from torch import nn
from torchvision import models, ops
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead

BINS, STRIDE, REGIONS = 7, 16, 128


class RFcn(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        body = models.resnet50(replace_stride_with_dilation=[False, False, True], norm_layer=ops.FrozenBatchNorm2d)
        for stage in (body.layer1, body.layer2, body.layer3, body.layer4):
            for block in stage:
                block.bn3.weight.mul_(0.1)  # or random weights would overflow
        body.conv1.requires_grad_(False)
        body.layer1.requires_grad_(False)
        self.shared = nn.Sequential(*list(body.children())[:7])
        maps = BINS * BINS * (classes + 1 + 4)
        self.head = nn.Sequential(body.layer4, nn.Conv2d(2048, 1024, 1), nn.ReLU(True), nn.Conv2d(1024, maps, 1))
        scorer = RPNHead(512, 9)
        scorer.conv = nn.Sequential(nn.Conv2d(1024, 512, 3, padding=1), nn.ReLU(True))
        self.proposer = RegionProposalNetwork(
            AnchorGenerator(), scorer, 0.7, 0.3, 256, 0.5, {"training": 6000}, {"training": 300}, 0.7
        )

    def forward(self, image: torch.Tensor, truths: torch.Tensor) -> torch.Tensor:
        """The loss of one image, whose objects are all of the first class."""
        features = self.shared(image)
        proposals, losses = self.proposer(ImageList(image, [image.shape[2:]]), {"all": features}, [{"boxes": truths}])
        regions = torch.cat([truths, proposals[0].float()])[:REGIONS]
        is_object = ops.box_iou(regions, truths).amax(1) >= 0.5
        votes = ops.ps_roi_pool(self.head(features).float(), [regions], BINS, 1 / STRIDE).mean((2, 3))
        deltas = votes[is_object, -4:]
        loss = F.cross_entropy(votes[:, :-4], is_object.long()) + F.smooth_l1_loss(deltas, torch.zeros_like(deltas))
        return torch.stack([loss, *losses.values()]).sum()
