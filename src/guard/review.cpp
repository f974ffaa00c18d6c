#include "guard/review.h"

#include <ATen/ExpandUtils.h>
#include <ATen/core/Reduction.h>
#include <fmt/format.h>

#include "diag/phrases.h"
#include "guard/training.h"

namespace candor::guard {
namespace {

// The operation that computed an operand's values, looking past copies and dropout.
const Record* computed_by(const Operand& operand) {
  const Record* record = tape().find(operand.writer);
  while (record != nullptr && record->is({"copy", "clone", "native_dropout"})) {
    record = tape().find(record->inputs.at(record->operation->overwrites ? 1 : 0).writer);
  }
  return record;
}

int64_t axis_of(const Record& record) { return *record.dim + (*record.dim < 0 ? record.inputs[0].rank() : 0); }

int64_t length_along_dim(const Record& record) {
  return record.inputs[0].rank() == 0 ? 1 : record.inputs[0].sizes[axis_of(record)];
}

// The loss reads its classes along axis 1, however the scores were viewed in between.
void review_axis(const Record& loss) {
  const Operand& scores = loss.inputs[0];
  const Record* softmax = tape().find(scores.writer);
  if (softmax == nullptr || !softmax->is({"softmax", "log_softmax"}) || !softmax->is_in_graph()) return;
  const int64_t length = length_along_dim(*softmax);
  const Operand& output = softmax->outputs.at(0);
  const bool takes_labels = loss.operation->mentions("nll") && scores.rank() > 1 && scores.numel() == output.numel();
  const bool is_across_classes = !takes_labels || output.strides[axis_of(*softmax)] == scores.strides[1];
  if (length > 1 && is_across_classes) return;
  const bool is_single = length == 1 && (!takes_labels || scores.sizes[1] == 1);
  warn(
      {.finding = {.code = Code::SoftmaxAxis,
                   .message = is_single ? fmt::format("{} runs over an axis of size 1 in {}, so its result is constant",
                                                      softmax->operation->name, shape_text(output.sizes))
                                        : fmt::format("{} runs over axis {} of {}, which does not hold the {}",
                                                      softmax->operation->name, axis_of(*softmax),
                                                      shape_text(output.sizes), counted(scores.sizes[1], "class")),
                   .fix = is_single ? "give the model an output for each class, or use BCEWithLogitsLoss"
                                    : "pass the axis of the classes as dim"},
       .site = softmax->site});
}

// kl_div is split into xlogy(target, target) - target * input.
void review_divergence(const Record& difference) {
  const Record* entropy = tape().find(difference.inputs[0].writer);
  const Record* product = tape().find(difference.inputs[1].writer);
  if (entropy == nullptr || product == nullptr || !entropy->is({"xlogy"}) || !product->is({"mul"})) return;
  for (const Operand& factor : product->inputs) {
    const Record* before = computed_by(factor);
    if (factor.key() == entropy->inputs[0].key() || before == nullptr || !before->is({"softmax", "sigmoid"})) continue;
    warn({.finding = {.code = Code::LogMissing,
                      .message = "kl_div takes log-probabilities, but is given the probabilities of " +
                                 before->operation->name,
                      .fix = "use log_softmax here"},
          .site = before->site,
          .notes = {{difference.site, "passes it to kl_div"}}});
  }
}

void review_activation(const Record& record) {
  if (!record.is({"softmax", "log_softmax", "binary_cross_entropy_with_logits", "nll_loss", "nll_loss2d"})) return;
  const Record* before = computed_by(record.inputs[0]);
  if (before == nullptr || !before->is_in_graph()) return;
  const auto report = [&](Code code, std::string message, std::string cause, std::string fix) {
    warn({.finding = {.code = code, .message = std::move(message), .cause = std::move(cause), .fix = std::move(fix)},
          .site = before->site,
          .notes = {{record.site, "passes it to " + record.operation->name}}});
  };
  if (record.operation->mentions("softmax")) {
    if (!before->is({"softmax"}) || length_along_dim(record) != length_along_dim(*before)) return;
    report(Code::SoftmaxTwice, "softmax is applied twice, so the scores stay between 0 and 1 and learning is slow",
           record.is({"softmax"}) ? "" : "cross_entropy takes raw scores, and applies softmax itself",
           "remove this softmax from training");
  } else if (record.operation->mentions("logits")) {
    if (!before->is({"sigmoid"})) return;
    report(Code::SoftmaxTwice, "sigmoid is applied twice, so every probability stays between 0.5 and 0.73",
           "BCEWithLogitsLoss takes raw scores, and applies sigmoid itself", "remove this sigmoid from training");
  } else if (record.scalar != at::Reduction::None && before->is({"softmax", "sigmoid", "addmm", "mm", "convolution"})) {
    const bool is_raw = !before->is({"softmax", "sigmoid"});
    report(Code::LogMissing,
           fmt::format("nll_loss takes log-probabilities, but is given {}",
                       is_raw ? "a layer's raw scores" : "the probabilities of " + before->operation->name),
           "", is_raw ? "use cross_entropy, or add log_softmax" : "use log_softmax here");
  }
}

// The shape from before it was expanded.
c10::DimVector own_shape(const Operand& operand) {
  c10::DimVector shape;
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    const bool is_expanded = operand.strides[axis] == 0 && operand.sizes[axis] > 1;
    if (!is_expanded || !shape.empty()) shape.push_back(is_expanded ? 1 : operand.sizes[axis]);
  }
  return shape;
}

// Shapes that would be equal but for an axis of size 1, so that each element meets those of the other samples.
bool is_outer(const c10::DimVector& a, const c10::DimVector& b) {
  const auto without_ones = [](c10::DimVector shape) {
    shape.erase(std::remove(shape.begin(), shape.end(), 1), shape.end());
    return shape;
  };
  return a.size() != b.size() && without_ones(a) == without_ones(b) &&
         c10::multiply_integers(at::infer_size_dimvector(a, b)) > c10::multiply_integers(a);
}

void review_broadcast(const Record& record) {
  if (record.inputs.size() < 2 || !(record.operation->is_loss || record.is({"sub", "mul"}))) return;
  const Operand& first = record.inputs[0];
  const Operand& second = record.inputs[1];
  // Two of the model's own tensors are often compared in pairs on purpose.
  if (!record.operation->is_loss && first.requires_grad == second.requires_grad) return;
  if (record.operation->is_loss && first.sizes != second.sizes) return;
  const c10::DimVector a = own_shape(first);
  const c10::DimVector b = own_shape(second);
  if (!is_outer(a, b)) return;
  warn(
      {.finding = {.code = Code::LossBroadcast,
                   .message = fmt::format("{} broadcasts shapes {} and {} to {}, so each prediction meets every target",
                                          record.operation->name, shape_text(a), shape_text(b),
                                          shape_text(at::infer_size_dimvector(a, b))),
                   .fix = "give both the same shape, with squeeze(dim) or unsqueeze(dim)"},
       .site = record.site});
}

}  // namespace

void review_loss(const Operand& loss) {
  const RecordId start = backward_pass().previous_start;
  tape().walk_back(loss, [&](const Record& record) {
    if (record.id <= start || !record.is_in_graph()) return false;
    review_activation(record);
    if (record.is({"nll_loss", "nll_loss2d", "binary_cross_entropy"})) review_axis(record);
    if (record.is({"sub"}) && record.inputs.size() == 2) review_divergence(record);
    return true;
  });
  // Only where all elements are simply summed up is a broadcast surely a mistake.
  tape().walk_back(loss, [&](const Record& record) {
    if (record.id <= start || !record.is_in_graph()) return false;
    review_broadcast(record);
    const bool sums_all = record.is({"mean", "sum"}) && record.outputs.at(0).numel() == 1;
    return sums_all || (record.operation->is_pointwise && !record.operation->mentions("norm") &&
                        !record.is({"where", "masked_fill"}));
  });
}

}  // namespace candor::guard
