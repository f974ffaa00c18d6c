#include "recipes/segment/segmenter.h"

#include <algorithm>
#include <cmath>

#include "engine/stop_signal.h"
#include "recipes/segment/samples/warp.h"

namespace candor::segment {
namespace {

Pose view_of(const Planes& picture, int64_t view, bool is_way_back) {
  const double degrees = view == 3 ? 1 : view == 4 ? -1 : 0;
  return {.height = picture.height,
          .width = picture.width,
          .flips_across = view == 1,
          .flips_down = view == 2,
          .degrees = is_way_back ? -degrees : degrees};
}

// Tiles overlap by a quarter or more, since a model sees less near their edges.
std::vector<int> tile_starts(int pixels, int tile) {
  const int room = std::max(pixels - tile, 0);
  const int stride = tile - (tile / 4);
  const int gaps = (room + stride - 1) / stride;
  std::vector<int> starts = {0};
  for (int64_t i = 1; i <= gaps; ++i) starts.push_back(static_cast<int>(i * room / gaps));
  return starts;
}

// Each pixel weighs as much as it is far from the tile's edges.
void add_tile(const Planes& tile, const Pose& pose, Planes& sums, Planes& weights) {
  const auto depth = [](int position, int size) { return static_cast<float>(std::min(position + 1, size - position)); };
  for (int y = 0; y < std::min(tile.height, sums.height - pose.top); ++y) {
    for (int x = 0; x < std::min(tile.width, sums.width - pose.left); ++x) {
      const float weight = depth(y, tile.height) * depth(x, tile.width);
      weights.row(0, pose.top + y)[pose.left + x] += weight;
      for (int label = 0; label < tile.channels; ++label)
        sums.row(label, pose.top + y)[pose.left + x] += weight * tile.row(label, y)[x];
    }
  }
}

// Sorts each pixel's values across the pictures, and returns the middle picture.
Planes median_of(std::vector<Planes> pictures) {
  for (size_t end = pictures.size(); end > pictures.size() / 2; --end) {
    for (size_t k = 1; k < end; ++k) {
      std::vector<float>& low = pictures[k - 1].values;
      std::vector<float>& high = pictures[k].values;
      for (size_t i = 0; i < low.size(); ++i) {
        const float least = std::min(low[i], high[i]);
        high[i] = std::max(low[i], high[i]);
        low[i] = least;
      }
    }
  }
  return std::move(pictures[pictures.size() / 2]);
}

bool is_finite(const Planes& planes) {
  return std::ranges::all_of(planes.values, [](float value) { return std::isfinite(value); });
}

}  // namespace

Planes Segmenter::tile_by_tile(const Planes& input) const {
  std::vector<Pose> poses;
  for (const int top : tile_starts(input.height, spec_.size.height)) {
    for (const int left : tile_starts(input.width, spec_.size.width))
      poses.push_back({spec_.size.height, spec_.size.width, top, left});
  }
  Planes sums(spec_.classes, input.height, input.width);
  Planes weights(1, input.height, input.width);
  for (auto next = poses.begin(); next != poses.end();) {
    throw_if_stopped();
    std::vector<Planes> tiles;
    for (const Pose& pose : std::span(next, std::min(batch_size_, poses.end() - next)))
      tiles.push_back(warped(input, pose));
    for (const Planes& probabilities : net_(tiles)) add_tile(probabilities, *next++, sums, weights);
  }
  for (int label = 0; label < sums.channels; ++label)
    std::ranges::transform(sums.plane(label), weights.values, sums.plane(label).begin(), std::divides());
  return sums;
}

std::vector<Planes> Segmenter::probabilities_of(std::span<const Planes> inputs) const {
  if (!spec_.is_tiled) return net_(inputs);
  std::vector<Planes> results;
  for (const Planes& input : inputs) results.push_back(tile_by_tile(input));
  return results;
}

// With two classes, the median passes the threshold exactly when most views do.
Grid Segmenter::vote(std::span<const Planes> views, Extent size) const {
  Contest contest(size.height, size.width);
  for (int label = 0; label < spec_.classes; ++label) {
    const auto handicap = static_cast<float>(spec_.handicaps[label]);
    std::vector<Planes> scores;
    for (const Planes& view : views) {
      Planes score(1, view.height, view.width);
      std::ranges::transform(view.plane(label), score.values.begin(), [&](float value) { return value / handicap; });
      scores.push_back(media::resized(score, size.height, size.width, media::Filter::Linear));
    }
    contest.enter(label, median_of(std::move(scores)).values);
  }
  return std::move(contest.winners);
}

std::vector<Answer> Segmenter::answer(std::span<const Planes> inputs, std::span<const Extent> own_sizes) const {
  std::vector<std::vector<Planes>> views(inputs.size());
  for (size_t i = 0; Planes& plain : probabilities_of(inputs)) views[i++].push_back(std::move(plain));
  for (int64_t view = 1; view < views_; ++view) {
    std::vector<Planes> turned;
    for (const Planes& input : inputs) turned.push_back(warped(input, view_of(input, view, false)));
    for (size_t i = 0; const Planes& seen : probabilities_of(turned))
      views[i++].push_back(warped(seen, view_of(seen, view, true)));
  }
  std::vector<Answer> answers(inputs.size());
  for (size_t i = 0; i < answers.size(); ++i) {
    if (std::ranges::all_of(views[i], is_finite)) answers[i].classes = vote(views[i], own_sizes[i]);
    answers[i].probabilities = std::move(views[i].front());
  }
  return answers;
}

}  // namespace candor::segment
