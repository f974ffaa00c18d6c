"""The video models in plain PyTorch, from their published description, to compare candor's with."""

from collections import OrderedDict

import torch
import torch.nn.functional as F
from torch import nn

BLOCKS = {10: (1, 1, 1, 1), 18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3)}
BLOCKS |= {152: (3, 8, 36, 3), 200: (3, 24, 36, 3)}
DENSE_BLOCKS = {121: (6, 12, 24, 16), 169: (6, 12, 32, 32), 201: (6, 12, 48, 32), 264: (6, 12, 64, 48)}
KINETICS_2020 = ([255 * m for m in (0.4345, 0.4051, 0.3775)], [255 * s for s in (0.2768, 0.2713, 0.2737)])
ACTIVITYNET_2018 = ([114.7748, 107.7354, 99.4750], [1.0, 1.0, 1.0])
IMAGENET = ([255 * m for m in (0.485, 0.456, 0.406)], [255 * s for s in (0.229, 0.224, 0.225)])


def conv(inputs, outputs, size, stride=1, groups=1):
    size = (size,) * 3 if isinstance(size, int) else size
    return nn.Conv3d(inputs, outputs, size, stride, [side // 2 for side in size], groups=groups, bias=False)


class Units(nn.Module):
    """Holds convK and bnK, whole or factorised, and applies them by K."""

    def add_unit(self, k, inputs, outputs, size, stride, family, groups=1):
        (time, height, width), (time_stride, *space_stride) = size, stride
        if family == "preresnet":
            layers = {f"bn{k}": nn.BatchNorm3d(inputs), f"conv{k}": conv(inputs, outputs, size, stride)}
        elif family == "resnet2p1d" and height > 1:
            middle = inputs * outputs * time * height * width // (height * width * inputs + time * outputs)
            layers = {
                f"conv{k}_s": conv(inputs, middle, (1, height, width), (1, *space_stride)),
                f"bn{k}_s": nn.BatchNorm3d(middle),
                f"conv{k}_t": conv(middle, outputs, (time, 1, 1), (time_stride, 1, 1)),
                f"bn{k}_t": nn.BatchNorm3d(outputs),
            }
        else:
            layers = {f"conv{k}": conv(inputs, outputs, size, stride, groups), f"bn{k}": nn.BatchNorm3d(outputs)}
        for name, layer in layers.items():
            self.add_module(name, layer)

    def unit(self, k, x, pre_activation=False):
        layer = self.get_submodule
        if pre_activation:
            return layer(f"conv{k}")(F.relu(layer(f"bn{k}")(x)))
        if hasattr(self, f"conv{k}_s"):
            return layer(f"bn{k}_t")(layer(f"conv{k}_t")(F.relu(layer(f"bn{k}_s")(layer(f"conv{k}_s")(x)))))
        return layer(f"bn{k}")(layer(f"conv{k}")(x))


class Block(Units):
    def __init__(self, family, bottleneck, inputs, width, outputs, stride, shortcut, cardinality):
        super().__init__()
        self.pre_activation, self.stride, self.outputs = family == "preresnet", stride, outputs
        groups = cardinality if family == "resnext" else 1
        inner = cardinality * width // 32 if family == "resnext" else width
        steps = [(inputs, width, 3, stride, 1), (width, outputs, 3, 1, 1)]
        if bottleneck:
            steps = [(inputs, inner, 1, 1, 1), (inner, inner, 3, stride, groups), (inner, outputs, 1, 1, 1)]
        self.count = len(steps)
        for k, (before, after, size, step, parts) in enumerate(steps, 1):
            self.add_unit(k, before, after, (size,) * 3, (step,) * 3, family, parts)
        self.downsample = None
        if shortcut == "B" and (stride != 1 or inputs != outputs):
            self.downsample = nn.Sequential(conv(inputs, outputs, 1, stride), nn.BatchNorm3d(outputs))

    def forward(self, x):
        y = x
        for k in range(1, self.count + 1):
            y = self.unit(k, y, self.pre_activation)
            if k < self.count and not self.pre_activation:
                y = F.relu(y)
        if self.downsample:
            y = y + self.downsample(x)
        elif y.shape == x.shape:
            y = y + x
        else:
            kept = F.avg_pool3d(x, 1, self.stride)
            y = y + torch.cat([kept, kept.new_zeros(len(x), self.outputs - x.shape[1], *kept.shape[2:])], 1)
        return y if self.pre_activation else F.relu(y)


class ResNet(Units):
    def __init__(self, family, depth, classes, shortcut="B", widen=1.0, k=2, cardinality=32, stem=None, time=(7, 1)):
        super().__init__()
        bottleneck = depth >= 50
        factor, expansion = {"wideresnet": (k, 2), "resnext": (2, 2)}.get(family, (widen, 4 if bottleneck else 1))
        channels = stem or int(64 * widen)
        self.add_unit(1, 3, channels, (time[0], 7, 7), (time[1], 2, 2), family.replace("preresnet", "resnet"))
        for stage, count in enumerate(BLOCKS[depth]):
            width, blocks = int(64 * 2**stage * factor), []
            for index in range(count):
                stride = 2 if stage > 0 and index == 0 else 1
                shape = (channels, width, width * expansion, stride)
                blocks.append(Block(family, bottleneck, *shape, shortcut, cardinality))
                channels = width * expansion
            self.add_module(f"layer{stage + 1}", nn.Sequential(*blocks))
        self.fc = nn.Linear(channels, classes)

    def embed(self, x):
        x = F.max_pool3d(F.relu(self.unit(1, x)), 3, 2, 1)
        return self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3, 4))

    def forward(self, x):
        return self.fc(self.embed(x))


def named(**layers):
    return nn.Sequential(OrderedDict(layers))


class DenseLayer(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.norm1, self.conv1 = nn.BatchNorm3d(inputs), conv(inputs, 128, 1)
        self.norm2, self.conv2 = nn.BatchNorm3d(128), conv(128, 32, 3)

    def forward(self, x):
        return torch.cat([x, self.conv2(F.relu(self.norm2(self.conv1(F.relu(self.norm1(x))))))], 1)


class DenseNet(nn.Module):
    def __init__(self, depth, classes):
        super().__init__()
        channels = 64
        stem = {"conv1": conv(3, 64, 7, (1, 2, 2)), "norm1": nn.BatchNorm3d(64), "relu1": nn.ReLU()}
        self.features = named(**stem, pool1=nn.MaxPool3d(3, 2, 1))
        for block, count in enumerate(DENSE_BLOCKS[depth], 1):
            layers = {f"denselayer{index + 1}": DenseLayer(channels + 32 * index) for index in range(count)}
            self.features.add_module(f"denseblock{block}", named(**layers))
            channels += 32 * count
            if block < 4:
                norm, narrow = nn.BatchNorm3d(channels), conv(channels, channels // 2, 1)
                transition = named(norm=norm, relu=nn.ReLU(), conv=narrow, pool=nn.AvgPool3d(2))
                self.features.add_module(f"transition{block}", transition)
                channels //= 2
        self.features.add_module("norm5", nn.BatchNorm3d(channels))
        self.classifier = nn.Linear(channels, classes)

    def embed(self, x):
        return F.relu(self.features(x)).mean((2, 3, 4))

    def forward(self, x):
        return self.classifier(self.embed(x))


def reference_model(family="resnet", depth=10, classes=3, **options):
    torch.manual_seed(0)
    return DenseNet(depth, classes) if family == "densenet" else ResNet(family, depth, classes, **options)


def as_input(clips, pixels=KINETICS_2020):
    """From uint8 [N, T, H, W, C]."""
    mean, deviation = map(torch.tensor, pixels)
    return ((torch.as_tensor(clips).float() - mean) / deviation).movedim(4, 1)


def settle_statistics(model, inputs):
    """Gives the batch norms the statistics of `inputs`, as training would, and leaves the model in eval mode."""
    norms = [module for module in model.modules() if isinstance(module, nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        norm.momentum = 1.0
    with torch.no_grad():
        model.train()(inputs)
    for norm in norms:
        norm.momentum = 0.1
    return model.eval()


def save_as_2018(model, path, **fields):
    """As DataParallel and PyTorch 0.3 wrote it."""
    state = OrderedDict()
    for name, value in model.state_dict().items():
        if "denselayer" in name:
            name = name.replace(".norm", ".norm.").replace(".conv", ".conv.")
        name = name.replace("features.conv1", "features.conv0").replace("features.norm1", "features.norm0")
        if not name.endswith("num_batches_tracked"):
            state[f"module.{name}"] = value
    torch.save({"arch": "resnet", "state_dict": state, **fields}, path, _use_new_zipfile_serialization=False)
