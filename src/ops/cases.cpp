#include "ops/cases.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/empty.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ops/batch_norm.h"
#include "ops/boxes.h"
#include "ops/decoder/decoder.h"
#include "ops/encoder.h"
#include "ops/kernels.h"
#include "ops/ops.h"
#include "ops/pixelwise.h"
#include "ops/sequence.h"

namespace candor::ops {
namespace {

constexpr int kRandomRounds = 6;

std::string listed(const Shape& values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

// Records test cases by calling the same functions as models do, so that they match real use. No kernel runs.
class Table final : private VerdictStore {
 public:
  explicit Table(at::ScalarType type) : type_(type), kernels_(*this, findings_, true) {}

  void convolution(const Shape& input, int64_t outputs, const Shape& size, const Shape& stride, int64_t groups = 1,
                   int64_t dilation = 1) {
    Shape weight = {outputs, input[1] / groups};
    Shape padding;
    for (const int64_t side : size) {
      weight.push_back(side);
      padding.push_back(side / 2 * dilation);
    }
    add(fmt::format("F.conv{}d(x[0], x[1].to(x[0]), None, {}, {}, {}, {})", size.size(), listed(stride),
                    listed(padding), dilation, groups),
        [&] {
          ops::convolution(site_, map(input), exact(weight), stride, padding, groups, Shape(size.size(), dilation));
        });
    if (type_ != at::kFloat || size.back() < 3 || input[1] < 32 || groups > 1) return;
    add("", [&] {
      ops::convolution({kernels_, "", true}, map(input), exact(weight), stride, padding, 1,
                       Shape(size.size(), dilation));
    });
  }

  void linear(int64_t rows, int64_t inputs, int64_t outputs) {
    add("", [&] { ops::convolution(site_, map({rows, inputs}), exact({outputs, inputs}), {}, {}); });
    add("F.linear(x[0], x[1].to(x[0]), x[2].to(x[0]))",
        [&] { ops::linear(site_, map({rows, inputs}), exact({outputs, inputs}), exact({outputs})); });
    add(fmt::format("F.cross_entropy(x[0], x[1] % {}, reduction='none')", outputs),
        [&] { cross_entropy(site_, exact({rows, outputs}), integers({rows})); });
  }

  // Adds the kernels that apply to any feature map.
  void on_map(const Shape& shape) {
    const size_t axes = shape.size() - 2;
    const Shape channels = {shape[1]};
    for (const bool from_batch : {true, false}) {
      if (from_batch && map(shape).numel() <= 2 * shape[1]) continue;  // the gradient would be only rounding error
      const NormParameters norm{exact(channels), exact(channels), exact(channels).detach(), exact(channels).detach()};
      add(fmt::format("F.batch_norm(x[0], x[3], x[4].abs() + 0.5, x[1], x[2], {})", from_batch ? "True" : "False"),
          [&] { batch_norm(site_, map(shape), norm, from_batch); });
      add("", [&] { batch_norm_relu(site_, map(shape), norm, from_batch, axes == 3 ? map(shape) : Tensor()); });
    }
    if (shape[0] > 0) add("", [&] { channel_moments(site_, map(shape)); });
    add("x[0].clone().relu_()", [&] { relu(site_, map(shape)); });
    add("", [&] { add_bias_relu(site_, map(shape), exact(channels), axes == 2 ? map(shape) : Tensor()); });
    add("x[0].flatten(2).mean(2)", [&] { global_mean(site_, map(shape)); });
    const char* frames = "F.max_pool2d(x[0].transpose(1, 2).flatten(0, 1), 3, 2, 1).unflatten(0, (len(x[0]), -1))";
    add(axes == 2 ? "F.max_pool2d(x[0], 3, 2, 1)"
                  : fmt::format("F.max_pool2d({}.transpose(1, 2).flatten(3), (3, 1), (2, 1), (1, 0))", frames),
        [&] { max_pool(site_, map(shape), {Shape(axes, 3), Shape(axes, 2), Shape(axes, 1)}); });
    if (*std::min_element(shape.begin() + 2, shape.end()) < 2) return;
    add(axes == 2 ? "F.avg_pool2d(x[0], 2)" : "F.avg_pool3d(x[0].float(), 2)",
        [&] { mean_pool(site_, map(shape), {Shape(axes, 2), Shape(axes, 2), Shape(axes, 0)}); });
    if (axes == 2) add("F.max_pool2d(x[0], 2)", [&] { max_pool(site_, map(shape), {{2, 2}, {2, 2}, {0, 0}}); });
  }

  void on_pixels(const Shape& shape) {
    const int64_t channels = shape[1];
    add("x[0] + x[1].view(-1, 1, 1)", [&] { add_bias(site_, map(shape), exact({channels})); });
    add("F.conv_transpose2d(x[0], x[1].to(x[0]), None, 2)",
        [&] { transposed_convolution(site_, map(shape), exact({channels, (channels + 1) / 2, 2, 2})); });
    add("", [&] { response_norm(site_, map(shape), {.size = 3, .beta = channels % 2 == 0 ? 0.75 : 0.6}); });
    add("x[0].softmax(1)", [&] { pixel_softmax(site_, exact(shape)); });
    add(fmt::format("F.cross_entropy(x[0], x[1] % {}, x[2].abs() + 0.5, reduction='none')", channels), [&] {
      pixel_cross_entropy(site_, exact(shape), integers({shape[0], shape[2], shape[3]}), exact({channels}).detach());
    });
  }

  void on_sequences(int64_t count, int64_t steps, int64_t width, int64_t words) {
    const Tensor batch = map({count, steps, width});
    const Tensor lengths = integers({count});
    const Tensor tokens = integers({count, steps});
    const Tensor gates = exact({4 * width, width});
    add(fmt::format("F.embedding(1 + x[1] % {}, x[0], 0)", words - 1),
        [&] { embedding(site_, exact({words, width}), tokens); });
    add("x[0] * x[1]", [&] { dropout(site_, batch, 0.5, Rng(0)); });
    add("(x[0].float() @ x[1].float().mT).softmax(2) @ x[1].float()",
        [&] { attention(site_, batch, map({count, steps + 1, width}), lengths); });
    add("", [&] { lstm(site_, batch, lengths, map({count, 2, width}), {gates, gates, exact({4 * width})}); });
    add("", [&] { tanh_layer(site_, batch, lengths, exact({words, width}), exact({words})); });
    add("", [&] { token_losses(site_, batch, tokens, exact({words, width}), exact({words})); });
    add("", [&] { token_log_probabilities(site_, map({count, width}), exact({words, width}), exact({words})); });
  }

  void on_decoder(int64_t heads, int64_t key_heads, int64_t head_size, int64_t outputs) {
    const int64_t width = heads * head_size;
    const Tensor rows = exact({1, width});
    const Tensor keys = exact({1, key_heads * head_size});
    const Tensor angles = exact({1, head_size / 2}).detach();
    const Projection adapted{.weight = Matrix(blank({outputs, width}, at::kBFloat16)),
                             .down = Matrix(exact({heads, width})),
                             .up = Matrix(exact({outputs, heads}))};
    add("", [&] { project(site_, rows, adapted, type_); });
    if (type_ == at::kFloat) add("", [&] { project(site_, rows, adapted, at::kShort); });
    add("", [&] { project(site_, rows, {.weight = Matrix(exact({outputs, width}))}, type_); });
    add("", [&] { causal_attention(site_, rows, keys, keys, integers({1, 3}), head_size, type_); });
    add("", [&] { rms_norm(site_, rows, exact({width}), 1e-5); });
    add("", [&] { rotate(site_, rows, angles, angles); });
    add("", [&] { swiglu(site_, rows, rows); });
    add("", [&] { logit_losses(site_, exact({1, outputs}), integers({1})); });
  }

  void on_tokens(int64_t count, int64_t tokens, int64_t heads, int64_t head_width) {
    const int64_t width = heads * head_width;
    const Tensor batch = map({count, tokens, width});
    add("F.layer_norm(x[0], x[1].shape, x[1], x[2], 1e-6)",
        [&] { layer_norm(site_, batch, exact({width}), exact({width}), 1e-6); });
    add("F.gelu(x[0])", [&] { gelu(site_, batch); });
    add("", [&] { self_attention(site_, batch, batch, batch, heads); });
  }

  void on_boxes(int64_t count, int64_t bins, int64_t depth, int64_t side) {
    const auto boxes = [](int64_t rows, int64_t columns) { return exact({rows, columns}).detach(); };
    for (const bool votes : {true, false})
      add("", [&] {
        pool_regions(site_, exact({2, bins * bins * depth, side, side + 3}), boxes(count, 5), {bins, 1.0 / 16, votes});
      });
    add("", [&] { max_pool_regions(site_, exact({2, depth, side, side + 3}), boxes(count, 5), {bins, 2}, 1.0 / 16); });
    add("", [&] { nms(site_, boxes(5 * count, 4), 0.5, 2 * count); });
    add("", [&] { box_iou(site_, boxes(count, 4), boxes(depth, 4)); });
  }

  std::vector<Case> cases;

 private:
  struct Recorded {};

  [[nodiscard]] std::optional<Verdict> find(const std::string& /*key*/) const override { return std::nullopt; }
  void keep(const std::string& /*key*/, const Verdict& /*verdict*/) override {}
  [[nodiscard]] bool tries_in_side_process() const override { return true; }
  std::string try_route(const Call& call, Route /*route*/) override {
    cases.push_back({call});
    throw Recorded();
  }

  void add(std::string python, const std::function<void()>& use) {
    try {
      use();
    } catch (const Recorded&) {
      cases.back().python = std::move(python);
    }
  }

  static Tensor blank(const Shape& shape, at::ScalarType type) {
    return at::empty(shape, at::dtype(type), layout_for_rank(shape.size()));
  }
  [[nodiscard]] Tensor map(const Shape& shape) const { return blank(shape, type_).requires_grad_(); }
  static Tensor exact(const Shape& shape) { return blank(shape, at::kFloat).requires_grad_(); }
  static Tensor integers(const Shape& shape) { return blank(shape, at::kLong); }

  at::ScalarType type_;
  Findings findings_;
  Kernels kernels_;
  Site site_{kernels_, ""};
};

void add_awkward(Table& table) {
  for (const int64_t depth : {2, 1, 3}) table.convolution({8, 256, depth, 7, 7}, 256, {3, 3, 3}, {1, 1, 1});
  for (const int64_t depth : {4, 16}) table.convolution({2, 3, depth, 32, 32}, 16, {7, 7, 7}, {1, 2, 2});
  table.convolution({2, 64, 4, 14, 14}, 128, {3, 3, 3}, {2, 2, 2});
  table.convolution({2, 64, 4, 14, 14}, 128, {1, 1, 1}, {2, 2, 2});
  table.convolution({2, 128, 3, 7, 7}, 128, {3, 3, 3}, {1, 1, 1}, 32);
  table.convolution({1, 45, 5, 1, 2}, 64, {3, 1, 1}, {1, 1, 1});
  table.convolution({2, 1, 37, 51}, 32, {3, 3}, {1, 1});
  table.convolution({2, 256, 7, 9}, 512, {3, 3}, {1, 1});
  table.convolution({8, 32, 80, 80}, 2, {1, 1}, {1, 1});
  table.convolution({1, 64, 19, 25}, 64, {3, 3}, {1, 1}, 1, 2);
  table.convolution({1, 3, 6, 32, 32}, 64, {7, 7, 7}, {1, 2, 2});
  table.convolution({2, 32, 3, 17, 18}, 1, {3, 3, 3}, {1, 1, 1});
  table.convolution({4, 20, 12, 12}, 50, {5, 5}, {1, 1});
  table.convolution({2, 40, 15, 13}, 40, {3, 3}, {2, 2}, 40);
  table.convolution({2, 24, 9, 9}, 24, {7, 7}, {1, 1}, 24);
  table.convolution({2, 48, 13, 13}, 96, {5, 5}, {1, 1}, 2);
  table.convolution({1, 520, 9, 9}, 300, {1, 1}, {1, 1});
  table.convolution({0, 8, 5, 5}, 8, {3, 3}, {1, 1});
  for (const Shape& shape : std::vector<Shape>{{8, 2, 80, 80}, {3, 1, 1, 1}, {1, 33, 2, 17}, {0, 3, 4, 4}}) {
    table.on_map(shape);
    table.on_pixels(shape);
  }
  for (const Shape& shape : std::vector<Shape>{{8, 64, 2, 7, 7}, {3, 1, 1, 1, 1}, {1, 17, 3, 2, 5}})
    table.on_map(shape);
  table.linear(16, 512, 51);
  table.linear(1, 1, 2);
  table.linear(0, 8, 3);
  table.linear(514, 384, 384);
  table.on_tokens(2, 257, 6, 64);
  table.on_tokens(1, 1, 1, 3);
  table.on_sequences(10, 26, 300, 1001);
  table.on_sequences(1, 1, 1, 2);
  table.on_sequences(2, 2, 17, 33);
  table.on_decoder(9, 3, 64, 1536);
  table.on_decoder(1, 1, 2, 3);
  table.on_decoder(6, 2, 18, 77);
  table.on_boxes(128, 7, 21, 12);
  table.on_boxes(0, 3, 4, 5);
  table.on_boxes(1, 1, 1, 1);
}

void add_random(Table& table, Rng& rng) {
  const auto up_to = [&](int64_t most) { return 1 + rng.below(most); };
  for (const size_t axes : {2, 3}) {
    Shape shape = {up_to(5), up_to(70)};
    for (size_t axis = 0; axis < axes; ++axis) shape.push_back(up_to(axes == 2 ? 24 : 9));
    const int64_t outputs = up_to(70);
    const int64_t side = rng.below(3) == 0 ? 1 : 3;
    table.convolution(shape, outputs, Shape(axes, side), Shape(axes, up_to(2)));
    table.on_map(shape);
    if (axes == 2) table.on_pixels(shape);
  }
  const Shape sizes = {up_to(12), up_to(12), up_to(100), 1 + up_to(300)};
  table.linear(sizes[0], sizes[2], sizes[3]);
  table.on_sequences(sizes[0], sizes[1], sizes[2], sizes[3]);
  table.on_tokens(sizes[0], sizes[2], 1 + (sizes[3] % 4), 2 + sizes[1]);
  table.on_boxes(sizes[0], 3, sizes[2], sizes[1]);
}

}  // namespace

std::vector<Case> kernel_cases(at::ScalarType type, Rng rng) {
  const at::AutoGradMode with_gradients(true);
  Table table(type);
  add_awkward(table);
  for (int round = 0; round < kRandomRounds; ++round) add_random(table, rng);
  return std::move(table.cases);
}

}  // namespace candor::ops
