"""segment's U-Net in plain PyTorch. It imports only torch, since the race uses it on a bare GPU node."""

import torch
import torch.nn.functional as F
from torch import nn


class Block(nn.Module):
    def __init__(self, inputs, outputs, goes_up=False):
        super().__init__()
        if goes_up:
            self.upconv = nn.ConvTranspose2d(inputs, outputs, 2, 2)
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)

    def forward(self, x, skip=None):
        if skip is not None:
            x = torch.cat([skip, F.relu(self.upconv(x))], 1)
        return F.relu(self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x))))))


class UNet(nn.Module):
    def __init__(self, channels=1, classes=2, width=4):
        super().__init__()
        torch.manual_seed(0)
        for level, name in enumerate(["down1", "down2", "down3", "down4", "bottom"]):
            self.add_module(name, Block(width << level - 1 if level else channels, width << level))
        for level in (4, 3, 2, 1):
            self.add_module(f"up{level}", Block(width << level, width << level - 1, goes_up=True))
        self.head = nn.Conv2d(width, classes, 1)
        for norm in (module for module in self.modules() if isinstance(module, nn.BatchNorm2d)):
            nn.init.uniform_(norm.weight, 0.5, 1)  # so that no two can be mistaken for each other
            nn.init.uniform_(norm.bias, 0.2, 0.6)

    def forward(self, x):
        height, width = x.shape[2:]
        maps = [self.down1(F.pad(x, (0, -width % 16, 0, -height % 16)))]
        for block in (self.down2, self.down3, self.down4, self.bottom):
            maps.append(block(F.max_pool2d(maps[-1], 2)))
        x = maps.pop()
        for block in (self.up4, self.up3, self.up2, self.up1):
            x = block(x, maps.pop())
        return self.head(x)[:, :, :height, :width]
