"""R-FCN as its paper and its Caffe nets define it, in plain loops and with Caffe's layer names."""

import itertools
import math
from fractions import Fraction

import torch
import torch.nn.functional as F
from torchvision import ops

BINS = 7
DEVIATIONS = torch.tensor([0.1, 0.1, 0.2, 0.2])


class Blobs(dict):
    """Draws each layer's blobs when it is first used."""

    def convolve(self, name, x, outputs, size=1, bias=False, deviation=None, **options):
        if name not in self:
            weight = torch.randn(outputs, x.shape[1], size, size)
            self[name] = [weight * (deviation or weight[0].numel() ** -0.5), *[0.1 * torch.randn(outputs)] * bias]
        return F.conv2d(x, *self[name], padding=size // 2 * options.get("dilation", 1), **options)

    def normalise(self, name, x):
        if f"bn{name}" not in self:
            draws = torch.rand(4, x.shape[1])
            self[f"bn{name}"] = [3 * (draws[0] - 0.5), 3 * (draws[1] + 0.5), torch.tensor([3.0])]
            self[f"scale{name}"] = [0.5 + draws[2] / 2, draws[3] / 4]
        mean, variance, count = self[f"bn{name}"]
        return F.batch_norm(x, mean / count, variance / count, *self[f"scale{name}"])

    def stage(self, x, number, letters, width, stride, dilation=1):
        for index, letter in enumerate(letters):

            def branch(suffix, y, outputs, block=f"{number}{letter}", **options):
                name = f"{block}_branch{suffix}"
                return self.normalise(name, self.convolve(f"res{name}", y, outputs, **options))

            y = branch("2a", x, width, stride=1 if index else stride).relu()
            y = branch("2c", branch("2b", y, width, size=3, dilation=dilation).relu(), 4 * width)
            x = (y + (x if index else branch("1", x, 4 * width, stride=stride))).relu()
        return x

    def resnet(self, rgb, depth):
        """The maps of stages 4 and 5, at a 32nd of the usual width."""
        x = (rgb.flip(0) - torch.tensor([102.9801, 115.9465, 122.7717]).view(3, 1, 1))[None]
        x = self.convolve("conv1", x, 2, 7, bias=depth == 50, deviation=0.003, stride=2)
        x = self.stage(F.max_pool2d(self.normalise("_conv1", x).relu(), 3, 2, ceil_mode=True), 2, "abc", 2, 1)
        x = self.stage(x, 3, "abcd" if depth == 50 else ["a", "b1", "b2", "b3"], 4, 2)
        x = self.stage(x, 4, "abcdef" if depth == 50 else ["a", *(f"b{i}" for i in range(1, 23))], 8, 2)
        return x, self.stage(x, 5, "abc", 16, 1, 2)

    def heads(self, fourth, fifth, anchors, classes, is_class_aware):
        """The RPN's scores and deltas for each anchor, and the head's two maps."""

        def hidden(name, x, outputs, size):
            return self.convolve(name, x, outputs, size, True, (x[0].numel() * size**2 / 12) ** -0.5 / x.std()).relu()

        x = hidden("rpn_conv/3x3", fourth, 16, 3)
        scores = self.convolve("rpn_cls_score", x, 2 * anchors, bias=True)[0].unflatten(0, (2, -1))
        deltas = self.convolve("rpn_bbox_pred", x, 4 * anchors, bias=True, deviation=0.04)[0]
        x = hidden("conv_new_1", fifth, 32, 1)
        votes = self.convolve("rfcn_cls", x, BINS**2 * (classes + 1), bias=True, deviation=1)[0]
        boxes = self.convolve("rfcn_bbox", x, BINS**2 * 4 * (classes + 1 if is_class_aware else 2), bias=True)[0]
        return scores.permute(2, 3, 1, 0).reshape(-1, 2), deltas.permute(1, 2, 0).reshape(-1, 4), votes, boxes


def write_caffemodel(path, blobs):
    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    def field(number, data):
        return varint(number << 3 | 2) + varint(len(data)) + data

    def blob(tensor):
        return field(7, field(1, b"".join(map(varint, tensor.shape)))) + field(5, tensor.numpy().tobytes())

    layers = [field(1, name.encode()) + b"".join(field(7, blob(each)) for each in own) for name, own in blobs.items()]
    path.write_bytes(field(1, b"net") + b"".join(field(100, layer) for layer in layers))


def square_anchors(sides, rows, columns):
    cells = itertools.product(range(rows), range(columns), sides)
    return torch.tensor([[16 * c + 7.5 + s * (side - 1) / 2 for s in (-1, 1) for c in (x, y)] for y, x, side in cells])


def centres_and_sizes(boxes):
    sizes = boxes[:, 2:] - boxes[:, :2] + 1
    return boxes[:, :2] + sizes / 2, sizes


def encode(boxes, wanted):
    (centres, sizes), (wanted_centres, wanted_sizes) = centres_and_sizes(boxes), centres_and_sizes(wanted)
    return torch.cat([(wanted_centres - centres) / sizes, (wanted_sizes / sizes).log()], 1)


def decode(boxes, deltas, width, height):
    centres, sizes = centres_and_sizes(boxes)
    centres, sizes = centres + deltas[:, :2] * sizes, sizes * deltas[:, 2:].exp()
    corners = torch.cat([centres - sizes / 2, centres + sizes / 2], 1)
    return corners.clamp(min=0).minimum(torch.tensor([width - 1, height - 1] * 2))


def grown(boxes):
    return boxes + torch.tensor([0, 0, 1, 1])


def propose(anchors, scores, deltas, width, height, least, most):
    boxes = decode(anchors, deltas, width, height)
    large = centres_and_sizes(boxes)[1].amin(1) >= least
    return boxes[large][ops.nms(grown(boxes[large]), scores.softmax(1)[large, 1], 0.7)[:most]]


def vote(maps, regions):
    def cells(low, high, index):
        start, end = Fraction(math.floor(low + 0.5), 16), Fraction(math.floor(high + 0.5) + 1, 16)
        step = max(end - start, Fraction(1, 10)) / BINS
        return slice(math.floor(start + index * step), math.ceil(start + (index + 1) * step))

    by_bin = maps.unflatten(0, (-1, BINS, BINS))
    bins = list(itertools.product(range(BINS), repeat=2))
    return torch.stack([
        sum(by_bin[:, i, j, cells(y1, y2, i), cells(x1, x2, j)].mean((1, 2)).nan_to_num() for i, j in bins) / BINS**2
        for x1, y1, x2, y2 in regions.tolist()
    ])  # fmt: skip


def detect(regions, class_maps, box_maps, zoom, width, height):
    """Each is a score, a label and a box, the best first."""
    scores, deltas = vote(class_maps, regions).softmax(1), vote(box_maps, regions).unflatten(1, (-1, 4))
    found = []
    for label in range(1, scores.shape[1]):
        boxes = decode(regions / zoom, deltas[:, min(label, deltas.shape[1] - 1)], width, height)
        found += [
            (scores[i, label].item(), label, boxes[i].tolist()) for i in ops.nms(grown(boxes), scores[:, label], 0.3)
        ]
    return sorted(found, reverse=True)


def rpn_losses(anchors, scores, deltas, truths, width, height):
    """With every anchor in the sample, and targets divided by DEVIATIONS."""
    inside = (anchors[:, :2] >= 0).all(1) & (anchors[:, 2] < width) & (anchors[:, 3] < height)
    anchors, scores, deltas = anchors[inside], scores[inside], deltas[inside]
    overlaps = ops.box_iou(grown(anchors), grown(truths))
    best, nearest = overlaps.max(1)
    positive = (best >= 0.7) | (overlaps == overlaps.amax(0)).any(1)
    counts = positive | (best < 0.3)
    errors = (deltas - encode(anchors, truths[nearest]))[positive] / DEVIATIONS
    box_loss = F.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="sum", beta=1 / 9) / counts.sum()
    return F.cross_entropy(scores[counts], positive[counts].long()), box_loss


def hard_losses(regions, class_maps, box_maps, truths, labels, count):
    regions = torch.cat([regions, truths])
    best, nearest = ops.box_iou(grown(regions), grown(truths)).max(1)
    labels = torch.where(best >= 0.5, labels[nearest], 0)
    deltas = vote(box_maps, regions).unflatten(1, (-1, 4))
    errors = (
        deltas[range(len(labels)), labels.clamp(max=deltas.shape[1] - 1)] - encode(regions, truths[nearest])
    ) / DEVIATIONS
    of_class = F.cross_entropy(vote(class_maps, regions), labels, reduction="none")
    of_box = F.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none").sum(1) * (labels > 0)
    hardest = (of_class + of_box).topk(count).indices
    return of_class[hardest].mean(), of_box[hardest].sum() / count
