#include "ops/fast/thin.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <c10/util/accumulate.h>

#include "ops/fast/work.h"

namespace candor::ops::fast {
namespace {

constexpr int64_t kMostThinChannels = 4;
constexpr int64_t kMostUnfolded = 128;
constexpr int64_t kUnfoldedPixels = 8 * kPanelRows;

// Returns the offsets of all points of a strided grid, in row-major order.
std::vector<int64_t> grid_offsets(const Shape& counts, const Shape& strides) {
  std::vector<int64_t> offsets = {0};
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    for (const int64_t offset : std::exchange(offsets, {})) {
      for (int64_t i = 0; i < counts[axis]; ++i) offsets.push_back(offset + (i * strides[axis]));
    }
  }
  return offsets;
}

// The im2col matrix [position][tap and channel] of a feature map. Only a few rows of it exist at a time.
class Unfolded {
 public:
  Unfolded(const Window& window, const Tensor& map)
      : padded_(window.pad(map, 0).movedim(1, -1).contiguous()), positions_({map.size(0)}) {
    for (const int64_t count : window.positions(map.sizes())) positions_.push_back(count);
    Shape counts = window.size;
    Shape tap_strides = window.dilations();
    Shape strides = {padded_.numel() / map.size(0)};
    for (int64_t axis = 0, stride = strides[0]; axis < std::ssize(counts); ++axis) {
      stride /= padded_.size(axis + 1);
      tap_strides[axis] *= stride;
      strides.push_back(stride * window.stride[axis]);
    }
    counts.push_back(map.size(1));
    tap_strides.push_back(1);
    taps_ = grid_offsets(counts, tap_strides);
    step_ = strides.back();
    lines_ = grid_offsets({positions_.begin(), positions_.end() - 1}, strides);
  }

  [[nodiscard]] int64_t rows() const { return c10::multiply_integers(positions_); }
  [[nodiscard]] int64_t columns() const { return std::ssize(taps_); }

  // Calls `use(rows, values)` for each small chunk of the rows in `all`. `values` is [column][kUnfoldedPixels].
  template <class Use>
  void visit(Span all, const Use& use) const {
    std::vector<float> values(columns() * kUnfoldedPixels);
    const int64_t width = positions_.back();
    for (const Span rows : pieces_of(all, kUnfoldedPixels, kPanelRows)) {
      for (int64_t line = rows.begin / width; line * width < rows.end; ++line) {
        const Span run = Span{line * width, (line + 1) * width}.within(rows);
        const float* first = padded_.const_data_ptr<float>() + lines_[line] + ((run.begin - (line * width)) * step_);
        float* column = values.data() + run.begin - rows.begin;
        for (const int64_t tap : taps_) {
          copy_run(first + tap, run.size(), column);
          column += kUnfoldedPixels;
        }
      }
      use(rows, values.data());
    }
  }

 private:
  void copy_run(const float* from, int64_t count, float* to) const {
    if (step_ == 1) {
      std::copy_n(from, count, to);
    } else {
      for (int64_t i = 0; i < count; ++i) to[i] = from[i * step_];
    }
  }

  Tensor padded_;
  Shape positions_;  // the batch size, then the output size on each axis
  std::vector<int64_t> taps_;
  std::vector<int64_t> lines_;
  int64_t step_ = 0;
};

}  // namespace

bool is_thin(at::IntArrayRef weight) {
  return weight[1] <= kMostThinChannels && c10::multiply_integers(weight.slice(1)) <= kMostUnfolded &&
         weight[0] % panel_width() == 0;
}

Tensor thin_convolve(const Window& window, const Tensor& thin, const Tensor& weight) {
  const Unfolded unfolded(window, thin);
  const int64_t channels = weight.size(0);
  Shape shape = {thin.size(0), channels};
  for (const int64_t count : window.positions(thin.sizes())) shape.push_back(count);
  Tensor wide = at::empty(shape, at::dtype(at::kFloat), layout_for_rank(shape.size()));
  const Tensor matrix = weight.movedim(1, -1).movedim(0, -1).contiguous();
  share_work(workers_for(unfolded.rows() / kUnfoldedPixels), unfolded.rows(), kPanelRows, [&](int64_t, Span own) {
    unfolded.visit(own, [&](Span rows, const float* values) {
      for (int64_t channel = 0; channel < channels; channel += panel_width()) {
        multiply_panel({.left = values,
                        .left_row = 1,
                        .left_step = kUnfoldedPixels,
                        .right = matrix.const_data_ptr<float>() + channel,
                        .right_step = channels,
                        .sums = wide.data_ptr<float>() + (rows.begin * channels) + channel,
                        .sums_row = channels,
                        .rows = rows.size(),
                        .steps = unfolded.columns()});
      }
    });
  });
  return wide;
}

Tensor thin_weight_gradient(const Window& window, const Tensor& thin, const Tensor& wide) {
  const Unfolded unfolded(window, thin);
  const int64_t channels = wide.size(1);
  const int64_t workers = workers_for(unfolded.rows() / kUnfoldedPixels);
  const Tensor sums = at::zeros({workers, unfolded.columns(), channels}, at::kFloat);
  share_work(workers, unfolded.rows(), kPanelRows, [&](int64_t worker, Span own) {
    unfolded.visit(own, [&](Span rows, const float* values) {
      const float* pixels = wide.const_data_ptr<float>() + (rows.begin * channels);
      for (int64_t channel = 0; channel < channels; channel += panel_width()) {
        multiply_panel({.left = values,
                        .left_row = kUnfoldedPixels,
                        .right = pixels + channel,
                        .right_step = channels,
                        .sums = sums.data_ptr<float>() + (worker * unfolded.columns() * channels) + channel,
                        .sums_row = channels,
                        .rows = unfolded.columns(),
                        .steps = rows.size(),
                        .adds = true,
                        .ahead = pixels + (rows.size() * (channels + channel)),
                        .ahead_floats = rows.size() * panel_width()});
      }
    });
  });
  Shape shape = window.size;
  shape.insert(shape.end(), {thin.size(1), channels});
  return channels_last(sums.sum(0).view(shape).movedim(-1, 0).movedim(-1, 1));
}

}  // namespace candor::ops::fast
