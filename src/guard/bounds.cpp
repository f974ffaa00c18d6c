#include "guard/bounds.h"

#include <ATen/core/Reduction.h>

#include <limits>

namespace candor::guard {
namespace {

using Kind = Bound::Kind;

Bound bound_on(const Call& call, std::string_view name, Kind kind, const rules::Range& range) {
  return {.kind = kind, .argument = call.position(name), .values = call.tensor(name), .range = range};
}

int64_t size_along(const at::Tensor& tensor, int64_t axis) { return tensor.dim() == 0 ? 1 : tensor.size(axis); }

std::vector<Bound> advanced_index_bounds(const Call& call) {
  const at::Tensor self = call.tensor("self");
  std::vector<Bound> bounds;
  int64_t axis = 0;
  int item = 0;
  for (const c10::IValue& entry : call["indices"].toListRef()) {
    const at::Tensor index = entry.isTensor() ? entry.toTensor() : at::Tensor();
    const bool is_mask = index.defined() && (index.scalar_type() == at::kBool || index.scalar_type() == at::kByte);
    if (index.defined() && !is_mask && axis < self.dim()) {
      bounds.push_back({.argument = call.position("indices"),
                        .item = item,
                        .values = index,
                        .range = rules::index_range(self.size(axis), true),
                        .axis = axis});
    }
    axis += is_mask ? index.dim() : 1;
    ++item;
  }
  return bounds;
}

std::vector<Bound> loss_bounds(const Call& call) {
  const Operation& op = call.operation;
  const at::Tensor scores = call.arguments[0].toTensor();
  if (op.is({"binary_cross_entropy"})) {
    return {bound_on(call, "self", Kind::Probability, rules::kProbabilities),
            bound_on(call, "target", Kind::Target, rules::kProbabilities)};
  }
  if (op.is({"binary_cross_entropy_with_logits"})) {
    // With weights or with reduction="none", the program may be masking out such targets.
    if (call.tensor("weight").defined() || call["reduction"].toInt() == at::Reduction::None) return {};
    Bound bound = bound_on(call, "target", Kind::Target, {.lowest = -1e-4, .highest = 1 + 1e-4});
    bound.is_silent = true;
    return {bound};
  }
  if (scores.dim() == 0) return {};
  if (op.is({"ctc_loss"})) {
    // A row of targets may hold any padding after its target length.
    at::Tensor targets = call.tensor("targets");
    if (targets.dim() == 2) {
      const c10::IValue& lengths = call["target_lengths"];
      if (!lengths.isIntList() || std::cmp_not_equal(lengths.toListRef().size(), targets.size(0))) return {};
      targets = targets.clone();
      for (int64_t row = 0; row < targets.size(0); ++row)
        targets[row].slice(0, lengths.toListRef()[row].toInt()).zero_();
    }
    return {{.kind = Kind::Label,
             .argument = call.position("targets"),
             .values = targets,
             .range = rules::label_range(scores.size(-1)),
             .is_silent = true}};
  }
  std::optional<int64_t> ignored = call["ignore_index"].toOptional<int64_t>();
  if (op.is({"multilabel_margin_loss"})) ignored = -1;
  return {bound_on(call, "target", Kind::Label, rules::label_range(scores.size(scores.dim() > 1 ? 1 : 0), ignored))};
}

std::vector<Bound> all_bounds(const Call& call) {
  const Operation& op = call.operation;
  if (!call.arguments[0].isTensor()) return {};
  const at::Tensor first = call.arguments[0].toTensor();
  if (op.is_loss) return loss_bounds(call);
  if (op.is({"one_hot"})) {
    const int64_t classes = call["num_classes"].toInt();
    return {bound_on(call, "self", Kind::Label, rules::label_range(classes < 0 ? INT32_MAX : classes))};
  }
  if (op.is({"multinomial"})) {
    return {bound_on(call, "self", Kind::Weight, {.highest = first.scalar_type() == at::kHalf ? 65504 : 1e38})};
  }
  if (op.is({"bernoulli"})) {
    if (call["p"].isDouble()) return {};
    return {bound_on(call, call["p"].isTensor() ? "p" : "self", Kind::Probability, rules::kProbabilities)};
  }
  if (op.mentions("embedding")) {
    return {bound_on(call, "indices", Kind::Token, rules::index_range(size_along(first, 0), false))};
  }
  if (call["indices"].isList()) return advanced_index_bounds(call);
  if (op.is({"take", "put"})) return {bound_on(call, "index", Kind::Index, rules::index_range(first.numel(), true))};
  if (!call["dim"].isInt()) return {};
  const int64_t axis = call["dim"].toInt() + (call["dim"].toInt() < 0 ? first.dim() : 0);
  if (axis < 0 || axis >= first.dim()) return {};
  Bound bound = bound_on(call, "index", Kind::Index, rules::index_range(first.size(axis), op.is({"index_fill"})));
  bound.axis = axis;
  return {bound};
}

}  // namespace

std::vector<Bound> bounds_of(const Call& call) {
  if (!call.operation.is_bounded) return {};
  std::vector<Bound> bounds = all_bounds(call);
  // A wrong dtype is a different fault, which the kernel reports itself.
  std::erase_if(bounds, [](const Bound& bound) {
    return !bound.values.defined() || bound.values.numel() == 0 ||
           bound.values.is_floating_point() != (bound.kind >= Kind::Probability);
  });
  return bounds;
}

}  // namespace candor::guard
