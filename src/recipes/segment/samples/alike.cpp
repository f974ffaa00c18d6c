#include "recipes/segment/samples/alike.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "engine/stop_signal.h"

namespace candor::segment {
namespace {

constexpr float kMostSquaredDistance = 2 * (1 - 0.99F);
constexpr int kMostNeighbours = 2048;
constexpr int kCells = kSketchSide * kSketchSide;
constexpr int kBlockSide = 4;
constexpr int kBlocksAcross = kSketchSide / kBlockSide;
constexpr int kAxes = kBlocksAcross * kBlocksAcross;

// A sketch, less its mean and scaled to length 1.
struct Point {
  const Sample* sample = nullptr;
  double mean = 0;
  double scale = 0;
  std::array<float, kAxes> blocks{};  // scaled so that their distance is never above the sketches'
  int axis = 0;                       // along which it divides its part of the tree
};

int product_of(const Sample& a, const Sample& b) {
  return std::inner_product(a.image.sketch.begin(), a.image.sketch.begin() + kCells, b.image.sketch.begin(), 0);
}

std::vector<Point> points_of(const Samples& samples) {
  std::vector<Point> points;
  for (const Sample& sample : samples) {
    const std::string& sketch = sample.image.sketch;
    if (sketch.size() != kCells) continue;
    Point point{.sample = &sample, .mean = std::accumulate(sketch.begin(), sketch.end(), 0.0) / kCells};
    const double squares = product_of(sample, sample) - (kCells * point.mean * point.mean);
    if (squares <= 0) continue;  // blank
    point.scale = 1 / std::sqrt(squares);
    for (int i = 0; i < kCells; ++i) {
      point.blocks.at((i / kSketchSide / kBlockSide * kBlocksAcross) + (i % kSketchSide / kBlockSide)) +=
          static_cast<float>((sketch[i] - point.mean) * point.scale / kBlockSide);
    }
    points.push_back(point);
  }
  return points;
}

int widest_axis(std::span<const Point> points) {
  std::array<double, kAxes> spreads{};
  for (int axis = 0; axis < kAxes; ++axis) {
    double sum = 0;
    for (const Point& point : points) {
      sum += point.blocks[axis];
      spreads[axis] += point.blocks[axis] * point.blocks[axis];
    }
    spreads[axis] -= sum * sum / static_cast<double>(points.size());
  }
  return static_cast<int>(std::ranges::max_element(spreads) - spreads.begin());
}

// A k-d tree in place: the middle point of each span divides the others.
void arrange_as_tree(std::span<Point> points) {
  if (points.size() < 2) return;
  const size_t middle = points.size() / 2;
  const int axis = widest_axis(points);
  std::ranges::nth_element(points, points.begin() + static_cast<ptrdiff_t>(middle), {},
                           [&](const Point& point) { return point.blocks[axis]; });
  points[middle].axis = axis;
  arrange_as_tree(points.first(middle));
  arrange_as_tree(points.subspan(middle + 1));
}

void compare_points(const Point& a, const Point& b, const AlikeVisitor& visit) {
  const float least = std::transform_reduce(a.blocks.begin(), a.blocks.end(), b.blocks.begin(), 0.0F, std::plus(),
                                            [](float x, float y) { return (x - y) * (x - y); });
  if (least > kMostSquaredDistance || &a == &b) return;
  const double correlation = (product_of(*a.sample, *b.sample) - (kCells * (a.mean * b.mean))) * (a.scale * b.scale);
  const auto distance = static_cast<float>(2 * (1 - correlation));
  if (distance <= kMostSquaredDistance) visit(*std::min(a.sample, b.sample), *std::max(a.sample, b.sample), distance);
}

// The nearer side first, so that what is left of `budget` goes to the farthest.
void search_tree(std::span<const Point> tree, const Point& point, int& budget, const AlikeVisitor& visit) {
  if (tree.empty() || budget-- <= 0) return;
  const size_t middle = tree.size() / 2;
  const Point& divider = tree[middle];
  compare_points(point, divider, visit);
  const float gap = point.blocks[divider.axis] - divider.blocks[divider.axis];
  const std::array sides = {tree.first(middle), tree.subspan(middle + 1)};
  search_tree(sides[gap < 0 ? 0 : 1], point, budget, visit);
  if (gap * gap <= kMostSquaredDistance) search_tree(sides[gap < 0 ? 1 : 0], point, budget, visit);
}

}  // namespace

void for_each_alike(const Samples& samples, const AlikeVisitor& visit) {
  std::vector<Point> points = points_of(samples);
  arrange_as_tree(points);
  for (const Point& point : points) {
    throw_if_stopped();
    int budget = kMostNeighbours;
    search_tree(points, point, budget, visit);
  }
}

}  // namespace candor::segment
