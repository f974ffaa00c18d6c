// Picks an algorithm for each pass of a CPU convolution. Only shapes decide, so that a resumed run picks the same.
#include <ATen/Parallel.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>
#include <hwy/targets.h>

#include <optional>

#include "ops/convolution_passes.h"
#include "ops/fast/thin.h"
#include "ops/fast/winograd.h"

namespace candor::ops {
namespace {

using namespace fast;

constexpr double kLeastGain = 1.25;
// bf16 instructions multiply twice as fast, but Winograd's transforms would magnify bf16's rounding, so they use fp32.
constexpr double kLeastGainOverBf16 = 2.5;
constexpr int64_t kMostPhaseChannels = 64;
// Smaller convolutions take microseconds either way.
constexpr int64_t kLeastPositions = 256;

enum class Method : std::uint8_t { Library, Winograd, Thin };

// Space-to-depth: a convolution with spatial stride S equals one with stride 1 and a kernel S times smaller, in which
// each block of S x S pixels becomes channels. This suits a network's first layer, which has few channels.
struct Phases {
  int64_t stride = 1;
  int64_t side = 0;  // the original kernel's size
  int64_t top_padding = 0;
  int64_t left_padding = 0;

  // Returns the padded input after space-to-depth, in fp32 and with the size `blocks`.
  [[nodiscard]] Tensor gather_map(const Tensor& map, const Extent& blocks) const {
    const Tensor exact = map.to(at::kFloat);
    const int64_t height = map.size(-2);
    const int64_t channels = map.size(1);
    const int64_t run = stride * channels;  // the floats in one row of a block
    const Span inside =
        Span{left_padding * channels, (left_padding + map.size(-1)) * channels}.within({0, blocks.width * run});
    Tensor gathered =
        at::empty({map.size(0) * blocks.frames * blocks.height, blocks.width, blocks.channels}, at::kFloat);
    at::parallel_for(0, gathered.size(0), 16, [&](int64_t first, int64_t end) {
      std::vector<float> padded(blocks.width * run);
      for (int64_t line = first; line < end; ++line) {
        for (int64_t phase = 0; phase < stride; ++phase) {
          const int64_t y = (line % blocks.height * stride) + phase - top_padding;
          if (y < 0 || y >= height) {
            std::ranges::fill(padded, 0);
          } else {
            std::copy_n(
                exact.const_data_ptr<float>() + (((line / blocks.height * height) + y) * map.size(-1) * channels),
                inside.size(), padded.begin() + inside.begin);
          }
          float* const out = gathered.data_ptr<float>() + (line * blocks.width * blocks.channels) + (phase * run);
          for (int64_t i = 0; i < run; ++i) {
            for (int64_t x = 0; x < blocks.width; ++x) out[(x * blocks.channels) + i] = padded[(x * run) + i];
          }
        }
      }
    });
    return gathered;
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

// A convolution's shapes, and the choice of algorithm for each of its passes.
class Plan {
 public:
  Plan(const ConvolutionGeometry& geometry, at::IntArrayRef input, at::IntArrayRef weight, at::ScalarType type)
      : window_(geometry.window), weight_(weight.vec()), type_(type) {
    if ((input.size() != 4 && input.size() != 5) || geometry.groups != 1) return;
    output_ = window_.positions(input);
    if (input[0] * c10::multiply_integers(output_) < kLeastPositions &&
        input[1] * weight[0] < kLeastPositions * kLeastPositions)
      return;
    output_.insert(output_.begin(), {input[0], weight[0]});
    for (size_t axis = 0; axis < window_.size.size(); ++axis) {
      if (window_.padding[axis] >= window_.span(axis) || input[0] * input[1] * weight[0] == 0) return;
    }
    is_supported_ = true;
    tile(input);
  }

  // The algorithm for the output and for the weight gradient.
  [[nodiscard]] Method forward() const {
    if (is_fp32() && is_thin(weight_)) return Method::Thin;
    return problem_ && pays(*problem_) ? Method::Winograd : Method::Library;
  }

  [[nodiscard]] Method backward() const {
    if (!is_supported_ || c10::multiply_integers(window_.stride) > 1) return Method::Library;
    Shape transposed = weight_;
    std::swap(transposed[0], transposed[1]);
    if (is_fp32() && is_thin(transposed)) return Method::Thin;
    return problem_ && pays(reversed_problem()) ? Method::Winograd : Method::Library;
  }

  [[nodiscard]] Tensor winograd_output(const Tensor& input, const Tensor& weight) const {
    const Tensor taps = phases_ ? phases_->gather_weight(taps_of(weight)) : taps_of(weight);
    Tensor output = at::empty(output_, input.options(), layout_for_rank(output_.size()));
    winograd_convolve(*problem_, tiled(input), filter_of(taps), output);
    return output;
  }

  // The input gradient is the convolution of the output gradient with the flipped and transposed weights.
  [[nodiscard]] Tensor winograd_input_gradient(const Tensor& input, const Tensor& weight,
                                               const Tensor& gradient) const {
    const Tensor taps = taps_of(weight);
    const Filter filter = filter_of(taps);
    Tensor result = at::empty(input.sizes(), input.options(), layout_for_rank(input.dim()));
    winograd_convolve(reversed_problem(), gradient,
                      {filter.first + filter.output_stride - filter.pixel_stride, -filter.time_stride,
                       -filter.pixel_stride, 1, filter.output_stride},
                      result);
    return result;
  }

  [[nodiscard]] Tensor winograd_weight_gradient(const Tensor& input, const Tensor& gradient) const {
    const Problem& problem = *problem_;
    Tensor taps =
        at::empty({weight_[0], problem.time_taps, problem.side, problem.side, problem.input.channels}, at::kFloat);
    fast::winograd_weight_gradient(problem, tiled(input), gradient, taps);
    if (phases_) taps = phases_->scatter_weight(taps);
    return (weight_.size() == 4 ? taps.squeeze(1) : taps).movedim(-1, 1).to(type_);
  }

  // Returns the window of the convolution that maps the output gradient to the input gradient. The stride must be 1.
  [[nodiscard]] Window reversed_window() const {
    Window reversed = window_;
    for (size_t axis = 0; axis < window_.size.size(); ++axis)
      reversed.padding[axis] = window_.span(axis) - 1 - window_.padding[axis];
    return reversed;
  }

 private:
  [[nodiscard]] bool is_fp32() const { return is_supported_ && type_ == at::kFloat; }
  [[nodiscard]] bool pays(const Problem& problem) const {
    return winograd_gain(problem) >= (is_fp32() ? kLeastGain : kLeastGainOverBf16);
  }

  static Extent extent_of(at::IntArrayRef map) {
    return {map.size() == 5 ? map[2] : 1, map[map.size() - 2], map.back(), map[1]};
  }

  void tile(at::IntArrayRef input) {
    const auto& [size, stride, padding, unused] = window_;
    const Shape dilation = window_.dilations();
    const size_t x = size.size() - 1;
    const size_t y = x - 1;
    const bool has_time = size.size() == 3;
    if (size[y] != size[x] || stride[y] != stride[x] || dilation[y] != dilation[x] || (has_time && dilation[0] > 1))
      return;
    Problem problem{input[0], extent_of(input), extent_of(output_), size[x], dilation[x], padding[y], padding[x]};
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
    const Shape padding = reversed_window().padding;
    reversed.top_padding = padding[padding.size() - 2];
    reversed.left_padding = padding.back();
    reversed.time_padding = reversed.time_taps - 1 - reversed.time_padding;
    return reversed;
  }

  [[nodiscard]] Tensor tiled(const Tensor& input) const {
    return phases_ ? phases_->gather_map(input, problem_->input) : input;
  }

  // Returns the weights in fp32, as [output][time][y][x][input].
  static Tensor taps_of(const Tensor& weight) {
    return (weight.dim() == 4 ? weight.unsqueeze(2) : weight).movedim(1, -1).to(at::kFloat).contiguous();
  }

  static Filter filter_of(const Tensor& taps) {
    const int64_t frame = taps.size(2) * taps.size(3) * taps.size(4);
    return {taps.const_data_ptr<float>(), frame, taps.size(4), taps.size(1) * frame, 1};
  }

  Window window_;
  Shape weight_;
  Shape output_;
  at::ScalarType type_;
  bool is_supported_ = false;
  std::optional<Problem> problem_;
  std::optional<Phases> phases_;
};

Tensor flipped_and_transposed(const Tensor& weight) {
  return (weight.dim() == 4 ? weight.flip({2, 3}) : weight.flip({2, 3, 4})).transpose(0, 1);
}

Tensor own_forward(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight) {
  const Plan plan(geometry, input.sizes(), weight.sizes(), input.scalar_type());
  if (plan.forward() == Method::Winograd) return plan.winograd_output(input, weight);
  if (plan.forward() == Method::Thin) return thin_convolve(geometry.window, input, weight);
  return kLibraryConvolution.forward(geometry, input, weight);
}

std::array<Tensor, 2> own_backward(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight,
                                   const Tensor& gradient, std::array<bool, 2> wanted) {
  const Plan plan(geometry, input.sizes(), weight.sizes(), input.scalar_type());
  const Method forward = plan.forward();
  const Method backward = plan.backward();
  std::array<Tensor, 2> found;
  if (wanted[1] && forward == Method::Thin) {
    found[1] = thin_weight_gradient(geometry.window, input, gradient);
  } else if (wanted[1] && backward == Method::Thin) {
    found[1] = channels_last(flipped_and_transposed(thin_weight_gradient(plan.reversed_window(), gradient, input)));
  } else if (wanted[1] && forward == Method::Winograd) {
    found[1] = plan.winograd_weight_gradient(input, gradient);
  }
  if (wanted[0] && backward == Method::Thin)
    found[0] = thin_convolve(plan.reversed_window(), gradient, flipped_and_transposed(weight));
  if (wanted[0] && backward == Method::Winograd) found[0] = plan.winograd_input_gradient(input, weight, gradient);

  const std::array<bool, 2> left = {wanted[0] && !found[0].defined(), wanted[1] && !found[1].defined()};
  if (!left[0] && !left[1]) return found;
  const auto rest = kLibraryConvolution.backward(geometry, input, weight, gradient, left);
  return {left[0] ? rest[0] : found[0], left[1] ? rest[1] : found[1]};
}

}  // namespace

const ConvolutionPasses kOwnConvolution{own_forward, own_backward};

bool prefers_own_convolution(const Call& call, bool has_native_bf16) {
  // Processors with this Highway target have AMX, whose bf16 products are faster than any fp32 algorithm.
  static const bool has_matrix_unit = (hwy::SupportedTargets() & HWY_AVX3_SPR) != 0;
  if (!call.device.is_cpu() || (call.type() != at::kFloat && (!has_native_bf16 || has_matrix_unit))) return false;
  const Plan plan(ConvolutionGeometry::unpack(call.settings), call.operands[0].shape, call.operands[1].shape,
                  call.type());
  return plan.forward() != Method::Library || plan.backward() != Method::Library;
}

}  // namespace candor::ops
