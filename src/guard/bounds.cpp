#include "guard/bounds.h"

#include <ATen/core/Reduction.h>
#include <fmt/format.h>

#include <cmath>

#include "diag/phrases.h"
#include "guard/nan_origin.h"

namespace candor::guard {
namespace {

using Kind = Bound::Kind;

constexpr int kMaxCallsCounted = 256;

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

// The functions below explain why a label, an index or a probability is out of range.

int64_t labels_without_zero(const Bound& bound) {
  const int64_t earlier = state.labels_before_zero[bound.range.highest];
  return earlier < 0 || !are_labels_counted() || bound.values.eq(0).any().item<bool>() ? -1
                                                                                       : earlier + bound.values.numel();
}

bool counts_positions(const at::Tensor& indices) {
  if (indices.dim() == 0 || indices.numel() < 3) return false;
  const at::Tensor rows = indices.squeeze().reshape({-1, indices.squeeze().size(-1)});
  return rows.size(1) > 2 && rows.diff().eq(1).all().item<bool>();
}

void explain_label(Finding& finding, const Operation& operation, const Bound& bound, int64_t label) {
  const auto classes = static_cast<int64_t>(bound.range.highest) + 1;
  finding.code = Code::LabelOutOfRange;
  finding.message = fmt::format("label {} does not fit the {} of {}, which run from 0 to {}", label,
                                counted(classes, "class"), operation.name, classes - 1);
  const std::string ignore = bound.range.ignored ? fmt::format("pass ignore_index={} to the loss", label)
                                                 : "leave those elements out before this line";
  if (label < 0 || (label == 255 && classes < 255)) {
    finding.cause = label < 0 ? "a negative label usually marks padding" : "255 usually marks void pixels";
    if (bound.range.ignored) finding.cause += fmt::format(", but the loss ignores only {}", *bound.range.ignored);
    finding.fix = classes == 2 && label == 255 ? "map 255 to 1 if it is the foreground; else " + ignore : ignore;
  } else if (operation.is({"ctc_loss"})) {
    finding.fix = fmt::format("give the model at least {} outputs: the blank needs one too", label + 1);
  } else if (const int64_t seen = labels_without_zero(bound); label == classes && seen > 0) {
    finding.cause = fmt::format("none of the {} so far is 0, so they seem to count from 1", counted(seen, "label"));
    finding.fix = "subtract 1 from every label";
  } else {
    finding.fix = fmt::format("correct the label, or give the model at least {} outputs", label + 1);
  }
}

void explain_index(Diagnosis& diagnosis, const Operation& operation, const Bound& bound, int64_t index) {
  Finding& finding = diagnosis.finding;
  const auto size = static_cast<int64_t>(bound.range.highest) + 1;
  const bool is_token = bound.kind == Kind::Token;
  finding.code = Code::IndexOutOfRange;
  finding.message =
      is_token ? fmt::format("index {} does not fit an embedding of {}", index, counted(size, "row"))
               : fmt::format("{} is given index {}, but axis {} has size {}", operation.name, index, bound.axis, size);
  if (index < 0) {
    finding.cause = bound.range.lowest == 0 ? operation.name + " takes no negative index, not even as padding" : "";
    finding.fix = "replace such indices by 0 before this line, and mask their results";
  } else if (is_token && counts_positions(bound.values)) {
    diagnosis.sample_length = bound.values.squeeze().size(-1);
    finding.cause = fmt::format("the indices count positions, and the input is {} long", diagnosis.sample_length);
    finding.fix =
        fmt::format("cut inputs to {} positions, or enlarge the table", size + diagnosis.sample_length - index - 1);
  } else if (is_token) {
    finding.cause = fmt::format("the vocabulary has at least {} entries, as when tokens are added later", index + 1);
    finding.fix = "size the embedding from the final vocabulary";
  } else {
    finding.fix = fmt::format("keep the indices below {}{}", size, index == size ? "; they count from 0" : "");
  }
}

void explain_probability(Diagnosis& diagnosis, const Operation& operation, const Bound& bound, const Operand& seen,
                         double value) {
  Finding& finding = diagnosis.finding;
  const bool is_target = bound.kind == Kind::Target;
  finding.code = Code::ProbabilityOutOfRange;
  finding.message =
      fmt::format("{} is given the {} {}, which is {}", operation.name, is_target ? "target" : "probability",
                  number_text(value), bound.kind == Kind::Weight ? "negative" : "outside 0 to 1");
  if (is_target) {
    finding.cause = value == 255 ? "255 is white in an 8-bit mask" : "";
    finding.fix = value == 255 ? "divide the masks by 255" : "map the targets to the range from 0 to 1";
    return;
  }
  if (const Record* producer = tape().find(seen.writer); producer != nullptr && producer->batch == 0) {
    diagnosis.notes.push_back({producer->site, "makes it, with " + producer->operation->name});
  }
  finding.fix = operation.is_loss ? "if these are raw scores, use BCEWithLogitsLoss"
                                  : "if these are raw scores, apply softmax or sigmoid first";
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

void count_labels(const Bound& bound) {
  int64_t& count = state.labels_before_zero[bound.range.highest];
  if (count >= 0) count = labels_without_zero(bound);
  state.calls_with_known_zero = count < 0 ? state.calls_with_known_zero + 1 : 0;
}

bool are_labels_counted() { return state.calls_with_known_zero < kMaxCallsCounted; }

std::optional<Diagnosis> check_bound(const Operation& operation, const Bound& bound, const Operand& seen,
                                     const CallSite& site) {
  const auto outliers = rules::find_outliers(bound.values, bound.range);
  if (!outliers) return std::nullopt;
  if (!std::isfinite(outliers->worst)) {
    if (bound.is_silent) return std::nullopt;  // It is reported if it reaches the loss.
    if (auto origin = diagnose_non_finite(seen, site, "is where it stops " + operation.name)) return origin;
  }
  Diagnosis diagnosis{.site = site, .traces = trace_samples(seen, outliers->elements)};
  if (bound.kind == Kind::Label) {
    explain_label(diagnosis.finding, operation, bound, static_cast<int64_t>(outliers->worst));
  } else if (bound.kind < Kind::Probability) {
    explain_index(diagnosis, operation, bound, static_cast<int64_t>(outliers->worst));
  } else {
    explain_probability(diagnosis, operation, bound, seen, outliers->worst);
  }
  diagnosis.finding.related.push_back(
      {.note = fmt::format("it is{} in a tensor of {}, where {} out of range",
                           position_text(seen.sizes, outliers->elements[0]), seen.text(),
                           counted(outliers->count, "value") + (outliers->count == 1 ? " is" : " are"))});
  return diagnosis;
}

}  // namespace candor::guard
