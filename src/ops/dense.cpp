// Kernels that work element by element, row by row or pixel by pixel.
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <cmath>

#include "ops/kernels.h"
#include "ops/ops.h"
#include "ops/pixelwise.h"
#include "ops/random.h"

namespace candor::ops {
namespace {

const Kernel kRelu{.name = "ReLU",
                   .operand_names = {"input"},
                   .library = [](const Shape&, const Tensors& in) { return Tensor(in[0].relu_()); },
                   .plain = [](const Shape&, const Tensors& in) { return at::where(in[0].le(0), 0, in[0]); },
                   .channels_are_independent = true,
                   .overwrites_input = true};

Tensor shifted(const Tensor& logits) { return logits - logits.detach().amax(1, true); }

Tensor library_cross_entropy(const Shape& /*settings*/, const Tensors& in) {
  return at::cross_entropy_loss(in[0], in[1], {}, at::Reduction::None);
}

Tensor plain_cross_entropy(const Shape& /*settings*/, const Tensors& in) {
  const Tensor logits = shifted(in[0]);
  const Tensor is_label = at::arange(in[0].size(1), in[1].options()).eq(in[1].unsqueeze(1));
  return logits.exp().sum(1).log() - at::where(is_label, logits, 0).sum(1);
}

void draw_labels(Tensors& operands, Rng rng) {
  const int64_t classes = operands[0].size(1);
  operands[1] = random_uniform({operands[0].size(0)}, 0, static_cast<double>(classes), rng).clamp_max(classes - 1);
}

const Kernel kCrossEntropy{.name = "cross-entropy",
                           .operand_names = {"input", "labels"},
                           .library = library_cross_entropy,
                           .plain = plain_cross_entropy,
                           .constrain = draw_labels};

Tensor plain_softmax(const Shape& /*settings*/, const Tensors& in) {
  const Tensor powers = shifted(in[0]).exp();
  return powers / powers.sum(1, true);
}

const Kernel kSoftmax{.name = "per-pixel softmax",
                      .operand_names = {"input"},
                      .library = [](const Shape&, const Tensors& in) { return in[0].softmax(1); },
                      .plain = plain_softmax};

Tensor library_pixel_loss(const Shape& /*settings*/, const Tensors& in) {
  return at::cross_entropy_loss(in[0], in[1], in[2], at::Reduction::None, kIgnoredLabel);
}

Tensor plain_pixel_loss(const Shape& /*settings*/, const Tensors& in) {
  const Tensor logits = shifted(in[0]);
  const Tensor is_label = at::arange(in[0].size(1), in[1].options()).view({-1, 1, 1}).eq(in[1].unsqueeze(1));
  return at::where(is_label, (logits.exp().sum(1, true).log() - logits) * in[2].view({-1, 1, 1}), 0).sum(1);
}

void draw_labels_and_weights(Tensors& operands, Rng rng) {
  const int64_t classes = operands[0].size(1);
  operands[1] = random_uniform(operands[1].sizes().vec(), kIgnoredLabel, static_cast<double>(classes), rng)
                    .floor()
                    .clamp_max(classes - 1);
  operands[2] = operands[2].abs() + 0.5;
}

const Kernel kPixelCrossEntropy{.name = "per-pixel cross-entropy",
                                .operand_names = {"input", "labels", "class weights"},
                                .library = library_pixel_loss,
                                .plain = plain_pixel_loss,
                                .constrain = draw_labels_and_weights};

}  // namespace

Tensor relu(const Site& site, const Tensor& input) { return site.kernels.run(kRelu, {}, {input}, site.layer); }

Tensor cross_entropy(const Site& site, const Tensor& logits, const Tensor& labels) {
  return site.kernels.run(kCrossEntropy, {}, {logits.contiguous(), labels}, site.layer);
}

Tensor pixel_softmax(const Site& site, const Tensor& logits) {
  return site.kernels.run(kSoftmax, {}, {channels_last(logits)}, site.layer);
}

Tensor pixel_cross_entropy(const Site& site, const Tensor& logits, const Tensor& labels, const Tensor& class_weights) {
  return site.kernels.run(kPixelCrossEntropy, {}, {channels_last(logits), labels.contiguous(), class_weights},
                          site.layer);
}

}  // namespace candor::ops
