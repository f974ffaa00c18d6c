// Picks an algorithm for each pass of a CPU convolution. Only shapes decide, so that a resumed run picks the same.
#include <ATen/Parallel.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <c10/util/accumulate.h>

#include <optional>

#include "ops/convolution_passes.h"
#include "ops/fast/direct.h"
#include "ops/fast/winograd.h"

namespace candor::ops {
namespace {

using namespace fast;

constexpr double kLeastGain = 1.15;
constexpr int64_t kMostPhaseChannels = 64;

// Space-to-depth: a convolution with spatial stride S equals one with stride 1 and a kernel S times smaller, in which
// each block of S x S pixels becomes channels. This suits a network's first layer, which has few channels.
struct Phases {
  int64_t stride = 1;
  int64_t side = 0;  // the original kernel's size
  int64_t top_padding = 0;
  int64_t left_padding = 0;

  // Returns the padded input after space-to-depth, with the size `blocks`.
  [[nodiscard]] Tensor gather_map(const Tensor& map, const Extent& blocks) const {
    Tensor gathered =
        at::empty({map.size(0) * blocks.frames * blocks.height, blocks.width, blocks.channels}, map.options());
    at::parallel_for(0, gathered.size(0), 16, [&](int64_t first, int64_t end) {
      if (map.element_size() == 2) return gather_lines<uint16_t>(map, blocks, {first, end}, gathered);
      gather_lines<uint32_t>(map, blocks, {first, end}, gathered);
    });
    return gathered;
  }

  template <class T>
  void gather_lines(const Tensor& map, const Extent& blocks, Span lines, const Tensor& gathered) const {
    const int64_t height = map.size(-2);
    const int64_t channels = map.size(1);
    const int64_t run = stride * channels;  // the values in one row of a block
    const Span inside =
        Span{left_padding * channels, (left_padding + map.size(-1)) * channels}.within({0, blocks.width * run});
    std::vector<T> padded(blocks.width * run);
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      for (int64_t phase = 0; phase < stride; ++phase) {
        const int64_t y = (line % blocks.height * stride) + phase - top_padding;
        if (y < 0 || y >= height) {
          std::ranges::fill(padded, 0);
        } else {
          const int64_t start = ((line / blocks.height * height) + y) * map.size(-1) * channels;
          std::copy_n(static_cast<const T*>(map.const_data_ptr()) + start, inside.size(),
                      padded.begin() + inside.begin);
        }
        T* const out = static_cast<T*>(gathered.data_ptr()) + (line * blocks.width * blocks.channels) + (phase * run);
        for (int64_t i = 0; i < run; ++i) {
          for (int64_t x = 0; x < blocks.width; ++x) out[(x * blocks.channels) + i] = padded[(x * run) + i];
        }
      }
    }
  }

  // These apply space-to-depth to the weights, and undo it. Both use the layout [output][time][y][x][input].
  [[nodiscard]] Tensor gather_weight(const Tensor& weight) const {
    const int64_t lack = rounded_up(side, stride) - side;
    return at::constant_pad_nd(weight, {0, 0, 0, lack, 0, lack})
        .unflatten(3, {-1, stride})
        .unflatten(2, {-1, stride})
        .transpose(3, 4)
        .flatten(4)
        .contiguous();
  }

  [[nodiscard]] Tensor scatter_weight(const Tensor& gathered) const {
    const Tensor padded = gathered.unflatten(4, {stride, stride, -1}).transpose(3, 4).flatten(4, 5).flatten(2, 3);
    return padded.narrow(2, 0, side).narrow(3, 0, side).contiguous();
  }
};

// Whether, and how, Winograd's method computes each pass of a convolution.
class Plan {
 public:
  Plan(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight, bool in_int16)
      : window_(geometry.window), weight_(weight.sizes().vec()), output_(window_.positions(input.sizes())) {
    output_.insert(output_.begin(), {input.size(0), weight.size(0)});
    if (input.dim() == 2 || geometry.groups != 1) return;
    for (size_t axis = 0; axis < window_.size.size(); ++axis) {
      if (window_.padding[axis] >= window_.span(axis)) return;
    }
    tile(input.sizes(), in_int16 || input.scalar_type() == at::kBFloat16);
  }

  [[nodiscard]] const Shape& output_shape() const { return output_; }
  // This holds for the weight gradient too.
  [[nodiscard]] bool pays_forward() const { return problem_ && winograd_gain(*problem_) >= kLeastGain; }
  [[nodiscard]] bool pays_backward() const {
    return problem_ && c10::multiply_integers(window_.stride) == 1 && winograd_gain(reversed_problem()) >= kLeastGain;
  }

  void winograd_output(const Tensor& input, const Tensor& weight, const Tensor& output) const {
    const Tensor taps = phases_ ? phases_->gather_weight(taps_of(weight)) : taps_of(weight);
    winograd_convolve(*problem_, tiled(input), filter_of(taps), output);
  }

  // The input gradient is the convolution of the output gradient with the flipped and transposed weights.
  void winograd_input_gradient(const Tensor& gradient, const Tensor& weight, const Tensor& result) const {
    const Tensor taps = taps_of(weight);
    const Filter filter = filter_of(taps);
    winograd_convolve(reversed_problem(), gradient,
                      {filter.first + filter.output_stride - filter.pixel_stride, -filter.time_stride,
                       -filter.pixel_stride, 1, filter.output_stride},
                      result);
  }

  [[nodiscard]] Tensor winograd_weight_gradient(const Tensor& input, const Tensor& gradient) const {
    const Problem& problem = *problem_;
    Tensor taps =
        at::empty({weight_[0], problem.time_taps, problem.side, problem.side, problem.input.channels}, at::kFloat);
    fast::winograd_weight_gradient(problem, tiled(input), gradient, taps);
    if (phases_) taps = phases_->scatter_weight(taps);
    return (weight_.size() == 4 ? taps.squeeze(1) : taps).movedim(-1, 1);
  }

 private:
  static Extent extent_of(at::IntArrayRef map) {
    return {map.size() == 5 ? map[2] : 1, map[map.size() - 2], map.back(), map[1]};
  }

  void tile(at::IntArrayRef input, bool in_int16) {
    const auto& [size, stride, padding, unused] = window_;
    const Shape dilation = window_.dilations();
    const size_t x = size.size() - 1;
    const size_t y = x - 1;
    const bool has_time = size.size() == 3;
    if (size[y] != size[x] || stride[y] != stride[x] || dilation[y] != dilation[x] || (has_time && dilation[0] > 1))
      return;
    Problem problem{input[0], extent_of(input), extent_of(output_), size[x], dilation[x], padding[y], padding[x]};
    problem.in_int16 = in_int16;
    if (has_time)
      std::tie(problem.time_taps, problem.time_stride, problem.time_padding) =
          std::tuple(size[0], stride[0], padding[0]);
    if (stride[x] > 1) {
      const int64_t channels = input[1] * stride[x] * stride[x];
      if (dilation[x] > 1 || channels > kMostPhaseChannels || size[x] <= 2 * stride[x]) return;
      phases_ = {stride[x], size[x], std::exchange(problem.top_padding, 0), std::exchange(problem.left_padding, 0)};
      problem.side = parts_in(size[x], stride[x]);
      problem.input = {problem.input.frames, problem.output.height + problem.side - 1,
                       problem.output.width + problem.side - 1, channels};
    }
    if (problem.side >= 2 && problem.side < kSide) problem_ = problem;
  }

  [[nodiscard]] Problem reversed_problem() const {
    Problem reversed = *problem_;
    std::swap(reversed.input, reversed.output);
    const int64_t reach = (reversed.side - 1) * reversed.dilation;
    reversed.top_padding = reach - reversed.top_padding;
    reversed.left_padding = reach - reversed.left_padding;
    reversed.time_padding = reversed.time_taps - 1 - reversed.time_padding;
    return reversed;
  }

  [[nodiscard]] Tensor tiled(const Tensor& input) const {
    return phases_ ? phases_->gather_map(input, problem_->input) : input;
  }

  // Returns the weights as [output][time][y][x][input].
  static Tensor taps_of(const Tensor& weight) {
    return (weight.dim() == 4 ? weight.unsqueeze(2) : weight).movedim(1, -1).contiguous();
  }

  static Filter filter_of(const Tensor& taps) {
    const int64_t frame = taps.size(2) * taps.size(3) * taps.size(4);
    return {taps.const_data_ptr<float>(), frame, taps.size(4), taps.size(1) * frame, 1};
  }

  Window window_;
  Shape weight_;
  Shape output_;
  std::optional<Problem> problem_;
  std::optional<Phases> phases_;
};

// Groups that are narrower than a SIMD vector would waste most of its lanes. So a few of them are run as one, whose
// weights are a block-diagonal matrix.
class MergedGroups {
 public:
  MergedGroups(int64_t groups, const Tensor& weight) : groups_(groups), shape_(weight.sizes().vec()) {
    const int64_t width = std::max(weight.size(0) / groups, weight.size(1));
    if (width == 1) return;  // a depthwise convolution has its own kernel
    while (count_ * width < 2 * processor().lanes && groups % (2 * count_) == 0) count_ *= 2;
    shape_[1] *= count_;
  }

  [[nodiscard]] Tensor blank() const { return at::empty(shape_, at::kFloat, layout_for_rank(shape_.size())); }

  [[nodiscard]] Tensor merged(const Tensor& weight) const {
    if (count_ == 1) return weight;
    Tensor wide = blank().zero_();
    diagonal(wide).copy_(by_group(weight));
    return wide;
  }

  [[nodiscard]] Tensor split(const Tensor& wide, const Tensor& weight) const {
    if (count_ == 1) return wide;
    Tensor narrow = at::empty_like(weight);
    by_group(narrow).copy_(diagonal(wide));
    return narrow;
  }

 private:
  // These return [merged group, group, output, input, window...].
  [[nodiscard]] Tensor by_group(const Tensor& weight) const {
    return weight.unflatten(0, {groups_ / count_, count_, -1});
  }
  [[nodiscard]] Tensor diagonal(const Tensor& wide) const {
    return by_group(wide).unflatten(3, {count_, -1}).diagonal(0, 1, 3).movedim(-1, 1);
  }

  int64_t groups_;
  Shape shape_;
  int64_t count_ = 1;
};

Tensor blank_map(at::IntArrayRef shape, const Tensor& like) {
  return at::empty(shape, like.options(), layout_for_rank(shape.size()));
}

template <bool kInInt16>
Tensor own_forward(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight) {
  const Plan plan(geometry, input, weight, kInInt16);
  Tensor output = blank_map(plan.output_shape(), input);
  if (plan.pays_forward()) {
    plan.winograd_output(input, weight, output);
  } else {
    direct_convolve(geometry.window, input, MergedGroups(geometry.groups, weight).merged(weight), {}, output);
  }
  return output;
}

template <bool kInInt16>
std::array<Tensor, 2> own_backward(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight,
                                   const Tensor& gradient, std::array<bool, 2> wanted) {
  const Plan plan(geometry, input, weight, kInInt16);
  const MergedGroups groups(geometry.groups, weight);
  Tensor of_input;
  Tensor of_weight;
  if (wanted[1] && plan.pays_forward()) {
    of_weight = plan.winograd_weight_gradient(input, gradient);
  } else if (wanted[1]) {
    const Tensor wide = groups.blank();
    direct_weight_gradient(geometry.window, input, gradient, wide);
    of_weight = groups.split(wide, weight);
  }
  if (wanted[0]) of_input = blank_map(input.sizes(), input);
  if (wanted[0] && plan.pays_backward()) {
    plan.winograd_input_gradient(gradient, weight, of_input);
  } else if (wanted[0]) {
    direct_input_gradient(geometry.window, gradient, groups.merged(weight), of_input);
  }
  return {of_input, of_weight};
}

}  // namespace

const ConvolutionPasses kOwnConvolution{own_forward<false>, own_backward<false>};
const ConvolutionPasses kInt16Convolution{own_forward<true>, own_backward<true>};

bool gains_by_int16_convolution() { return processor().gains_by_int16; }

// Intel's processors with bf16 do not count as multiplying it here, since libtorch uses their faster matrix unit.
bool prefers_own_convolution(const Call& call, bool has_native_bf16) {
  return has_own_loops(call) && c10::multiply_integers(call.operands[1].shape) > 0 &&
         (call.type() == at::kFloat || (has_native_bf16 && processor().multiplies_bf16));
}

}  // namespace candor::ops
