"""Times the kernels for boxes against torchvision's, at the sizes of an R-FCN on VOC."""

import argparse
import time
from collections.abc import Callable

import torch
from workloads import reference

REGIONS, CLASSES, BINS, HEIGHT, WIDTH, STRIDE = 300, 21, 7, 38, 50, 16
BOXES, THRESHOLD = 6000, 0.7


def random_boxes(count: int) -> torch.Tensor:
    """With sides of 32 to 400 pixels, inside the image."""
    sides = 32 * 12.5 ** torch.rand(count, 2)
    corners = torch.rand(count, 2) * (torch.tensor([WIDTH, HEIGHT]) * STRIDE - sides - 1)
    return torch.cat([corners, corners + sides], 1).round()


def best_seconds(work: Callable[[], object], rounds: int, device: str) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        if device != "cpu":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda:0"], default="cpu")
    parser.add_argument("--rounds", type=int, default=20, help="each side keeps its best")
    args = parser.parse_args()
    kernels, ops = reference("box_kernels"), reference("torchvision.ops")

    torch.manual_seed(0)
    maps = torch.randn(1, CLASSES * BINS * BINS, HEIGHT, WIDTH)
    regions = torch.cat([torch.zeros(REGIONS, 1), random_boxes(REGIONS)], 1)
    boxes, gradient = random_boxes(BOXES), torch.randn(REGIONS, CLASSES)
    settings = {"bins": BINS, "scale": 1 / STRIDE, "threshold": THRESHOLD, "rounds": args.rounds, "device": args.device}
    ours = kernels.run_kernels(maps, regions, boxes, gradient, **settings)

    maps, gradient = maps.to(args.device), gradient.to(args.device)
    regions, boxes = (kernels.exclusive(each).to(args.device) for each in (regions, boxes))
    scores = -torch.arange(float(BOXES), device=args.device)

    def pool(given: torch.Tensor) -> torch.Tensor:
        bins: torch.Tensor = ops.ps_roi_pool(given, regions, BINS, 1 / STRIDE)
        return bins

    def both_passes() -> None:
        torch.autograd.backward(pool(maps.detach().requires_grad_()).mean((2, 3)), gradient)

    races: list[tuple[str, str, Callable[[], object]]] = [
        ("pooling", "bins", lambda: pool(maps)),
        ("pooling and the vote", "votes", lambda: pool(maps).mean((2, 3))),
        ("the same, with its gradient", "map_gradient", both_passes),
        (f"suppression of {BOXES} boxes", "survivors", lambda: ops.nms(boxes, scores, THRESHOLD)),
        (f"overlaps of {REGIONS} with {BOXES}", "overlaps", lambda: ops.box_iou(regions[:, 1:], boxes)),
    ]
    for title, name, work in races:
        own, theirs = ours[f"seconds/{name}"].item(), best_seconds(work, args.rounds, args.device)
        print(f"{title}: candor {1e3 * own:.2f} ms, torchvision {1e3 * theirs:.2f} ms: {theirs / own:.1f}x")


if __name__ == "__main__":
    main()
