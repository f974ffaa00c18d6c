// Inspects how a loss was computed, and warns of code that runs without an error but trains the wrong thing.
#include <ATen/ExpandUtils.h>
#include <ATen/core/Reduction.h>
#include <fmt/format.h>

#include "diag/phrases.h"
#include "guard/training.h"

namespace candor::guard {
namespace {

constexpr int64_t kPassesAllIgnored = 4;

// On the CPU, dropout multiplies by bernoulli_().div_(1 - p).
bool is_dropout(const Record& record) {
  const Record* scale =
      record.is({"mul"}) && record.inputs.size() == 2 ? tape().find(record.inputs[1].writer) : nullptr;
  const Record* noise = scale != nullptr && scale->is({"div"}) ? tape().find(scale->inputs[0].writer) : nullptr;
  return record.is({"native_dropout"}) || (noise != nullptr && noise->is({"bernoulli"}));
}

// Finds the operator that computed an operand's values, skipping copies and dropout. With `past_rearranging`, it also
// skips operators that select, concatenate or average them.
const Record* computed_by(const Operand& operand, bool past_rearranging = true) {
  const auto passes_on = [&](const Record& record) {
    const bool rearranges =
        record.is({"index", "index_select", "cat", "stack", "mean"}) || record.operation->mentions("upsample");
    return !record.inputs.empty() &&
           (record.is({"copy", "clone"}) || is_dropout(record) || (past_rearranging && rearranges));
  };
  const Record* record = tape().find(operand.writer);
  while (record != nullptr && passes_on(*record)) {
    record = tape().find(record->inputs.at(record->operation->overwrites ? 1 : 0).writer);
  }
  return record;
}

int64_t axis_of(const Record& record) { return *record.dim + (*record.dim < 0 ? record.inputs[0].rank() : 0); }

int64_t length_along_dim(const Record& record) {
  return record.inputs[0].rank() == 0 ? 1 : record.inputs[0].sizes[axis_of(record)];
}

// The loss reads the classes along dimension 1, whatever views were taken after the softmax.
void check_softmax_dim(const Record& loss) {
  const Operand& scores = loss.inputs[0];
  const Record* softmax = tape().find(scores.writer);
  if (softmax == nullptr || !softmax->is({"softmax", "log_softmax"}) || !softmax->is_in_graph()) return;
  const int64_t length = length_along_dim(*softmax);
  const Operand& output = softmax->outputs.at(0);
  const bool takes_labels = loss.operation->mentions("nll") && scores.rank() > 1 && scores.numel() == output.numel();
  const bool is_across_classes = !takes_labels || output.strides[axis_of(*softmax)] == scores.strides[1];
  if (length > 1 && is_across_classes) return;
  // A contrastive loss matches row i with column i, along both axes.
  const Record* labels = computed_by(loss.inputs[1], false);
  if (length > 1 && length == scores.sizes[0] && labels != nullptr && labels->is({"arange"})) return;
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

// With float targets, cross_entropy is log_softmax(logits) * targets, and treats any dimension as the classes.
void check_single_output(const Record& product) {
  const Record* softmax = tape().find(product.inputs[0].writer);
  if (softmax == nullptr || !softmax->is({"log_softmax"}) || product.inputs[1].requires_grad) return;
  const Record* layer = computed_by(softmax->inputs[0], false);
  if (layer == nullptr || !layer->is({"addmm"}) || layer->outputs.at(0).sizes[1] != 1) return;
  const bool is_constant = length_along_dim(*softmax) == 1;
  if (!is_constant) {
    // Ranking losses look the same, but their targets sum to 1 or all belong to one sample.
    const at::Tensor targets = product.inputs[1].live_tensor();
    if (softmax->inputs[0].rank() != 1 || !targets.defined() || targets.sum().item<double>() < 1.5) return;
    if (PyLong_AsLong(call_python("batch_size").get()) != targets.numel()) return;
  }
  warn({.finding = {.code = Code::SoftmaxAxis,
                    .message = fmt::format("the model has one output, so log_softmax runs over {}",
                                           is_constant ? "an axis of size 1" : "the samples of the batch"),
                    .fix = "give the model an output for each class, or use BCEWithLogitsLoss"},
        .site = softmax->site});
}

// Detects view() or reshape() where permute() was needed: they change the sizes but do not move the class dimension.
void check_reshaped_logits(const Record& softmax) {
  const Operand& scores = softmax.inputs[0];
  const Record* layer = tape().find(scores.writer);
  if (layer == nullptr || !layer->is({"convolution", "addmm"}) || scores.rank() < 2) return;
  const Operand& made = layer->outputs.at(0);
  const int64_t classes = length_along_dim(softmax);
  if (classes == 1 || made.sizes[1] != classes || made.numel() != scores.numel()) return;
  for (int64_t axis = 0; axis < scores.rank(); ++axis) {
    if (scores.sizes[axis] == classes && scores.strides[axis] == made.strides[1]) return;
  }
  // A softmax over a heat map's pixels or over a ranked list's rows is intended.
  if (made.rank() == 2 ? made.sizes[0] == classes : made.strides[1] == classes) return;
  warn({.finding = {.code = Code::SoftmaxAxis,
                    .message =
                        fmt::format("scores of {} are reshaped to {}, so log_softmax mixes those of different places",
                                    shape_text(made.sizes), shape_text(scores.sizes)),
                    .cause = "view() and reshape() do not move the axis of the classes",
                    .fix = "move it with permute() or transpose()"},
        .site = softmax.site,
        .notes = {{layer->site, "makes the scores"}}});
}

// With reduction="sum", a batch of only ignored targets gives 0 and not NaN. One such batch is healthy, but a run that
// begins with several is not.
void check_all_ignored(const Operand& loss, RecordId start) {
  int64_t& passes = state.training.zero_loss_passes;
  if (passes < 0) return;
  const at::Tensor value = loss.live_tensor();
  passes = value.defined() && !value.any().item<bool>() ? passes + 1 : -1;
  if (passes != kPassesAllIgnored) return;
  const Record* record = tape().find_latest([](const Record& one) { return one.is({"nll_loss", "nll_loss2d"}); });
  if (record == nullptr || record->id <= start) return;
  const at::Tensor targets = record->inputs[1].live_tensor();
  if (!targets.defined() || targets.ne(record->last_scalar).any().item<bool>()) return;
  warn({.finding = {.code = Code::TargetsIgnored,
                    .message = fmt::format(
                        "every target of {} is {}, which is ignored, and the loss has been 0 in all {} passes",
                        record->operation->name, number_text(record->last_scalar), passes),
                    .fix = "check ignore_index, and the code that masks the targets"},
        .site = record->site});
}

// kl_div decomposes into xlogy(target, target) - target * input.
void check_kl_div(const Record& difference) {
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

void check_activation(const Record& record) {
  if (!record.is({"softmax", "log_softmax", "binary_cross_entropy_with_logits", "nll_loss", "nll_loss2d"})) return;
  const Record* before = computed_by(record.inputs[0], !record.is({"softmax"}));
  if (before == nullptr || !before->is_in_graph()) return;
  const auto report = [&](Code code, std::string message, std::string cause, std::string fix) {
    warn({.finding = {.code = code, .message = std::move(message), .cause = std::move(cause), .fix = std::move(fix)},
          .site = before->site,
          .notes = {{record.site, "passes it to " + record.operation->name}}});
  };
  if (record.is({"log_softmax"}) && before->is({"sigmoid"})) {
    report(Code::SoftmaxTwice,
           "softmax is applied after sigmoid, so the scores stay between 0 and 1 and learning is slow",
           "cross_entropy takes raw scores, and applies softmax itself", "remove this sigmoid from training");
  } else if (record.operation->mentions("softmax")) {
    if (!before->is({"softmax"}) || length_along_dim(record) != length_along_dim(*before)) return;
    report(Code::SoftmaxTwice, "softmax is applied twice, so the scores stay between 0 and 1 and learning is slow",
           record.is({"softmax"}) ? "" : "cross_entropy takes raw scores, and applies softmax itself",
           "remove this softmax from training");
  } else if (record.operation->mentions("logits")) {
    if (!before->is({"sigmoid", "softmax"})) return;
    report(Code::SoftmaxTwice,
           fmt::format("sigmoid is applied {}, so every probability stays between 0.5 and 0.73",
                       before->is({"sigmoid"}) ? "twice" : "after softmax"),
           "BCEWithLogitsLoss takes raw scores, and applies sigmoid itself",
           fmt::format("remove this {} from training", before->operation->name));
  } else if (record.scalar != at::Reduction::None && before->is({"softmax", "sigmoid", "addmm", "mm", "convolution"})) {
    const bool is_raw = !before->is({"softmax", "sigmoid"});
    report(Code::LogMissing,
           fmt::format("nll_loss takes log-probabilities, but is given {}",
                       is_raw ? "a layer's raw scores" : "the probabilities of " + before->operation->name),
           "", is_raw ? "use cross_entropy, or add log_softmax" : "use log_softmax here");
  }
}

// Detects a loss that broadcasts [N, 1] against [N], and so compares every sample with every other.

c10::DimVector unexpanded_shape(const Operand& operand) {
  c10::DimVector shape;
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    const bool is_expanded = operand.strides[axis] == 0 && operand.sizes[axis] > 1;
    if (!is_expanded || !shape.empty()) shape.push_back(is_expanded ? 1 : operand.sizes[axis]);
  }
  return shape;
}

// Whether the shapes differ only by dimensions of size 1, and broadcast like an outer product.
bool is_outer(const c10::DimVector& a, const c10::DimVector& b) {
  const auto without_ones = [](c10::DimVector shape) {
    shape.erase(std::remove(shape.begin(), shape.end(), 1), shape.end());
    return shape;
  };
  return a.size() != b.size() && without_ones(a) == without_ones(b) &&
         c10::multiply_integers(at::infer_size_dimvector(a, b)) > c10::multiply_integers(a);
}

bool warn_if_outer(const Record& record) {
  const c10::DimVector a = unexpanded_shape(record.inputs[0]);
  const c10::DimVector b = unexpanded_shape(record.inputs[1]);
  if (!is_outer(a, b)) return false;
  warn(
      {.finding = {.code = Code::LossBroadcast,
                   .message = fmt::format("{} broadcasts shapes {} and {} to {}, so each prediction meets every target",
                                          record.operation->name, shape_text(a), shape_text(b),
                                          shape_text(at::infer_size_dimvector(a, b))),
                   .fix = "give both the same shape, with squeeze(dim) or unsqueeze(dim)"},
       .site = record.site});
  return true;
}

// The broadcast may have happened while the target was computed, as in `reward + next_value`.
void check_target(const Operand& prediction, const Operand& target, RecordId start) {
  if (c10::multiply_integers(unexpanded_shape(prediction)) >= c10::multiply_integers(unexpanded_shape(target))) return;
  bool is_found = false;
  tape().walk_back(target, [&](const Record& record) {
    if (is_found || record.id <= start || !record.operation->is_pointwise) return false;
    is_found = record.is({"add", "sub", "mul"}) && record.inputs.size() == 2 && warn_if_outer(record);
    return true;
  });
}

void check_pair(const Record& record, RecordId start) {
  if (record.inputs.size() < 2 || !(record.operation->is_loss || record.is({"sub", "mul"}))) return;
  const Operand& first = record.inputs[0];
  const Operand& second = record.inputs[1];
  // Two tensors that both require grad are often compared pairwise on purpose.
  if (!record.operation->is_loss && first.requires_grad == second.requires_grad) return;
  if (record.operation->is_loss && first.sizes != second.sizes) return;
  if (warn_if_outer(record) || record.is({"mul"})) return;
  check_target(first.requires_grad ? first : second, first.requires_grad ? second : first, start);
}

// A broadcast is certainly a mistake only if all pairs are summed. So the search stops at masks, and at the exp,
// sigmoid and tanh with which ranking losses and density estimates select among the pairs.
void check_broadcasts(const Operand& loss, RecordId start) {
  tape().walk_back(loss, [&](const Record& record) {
    if (record.id <= start || !record.is_in_graph()) return false;
    check_pair(record, start);
    const bool selects = record.is({"where", "masked_fill", "exp", "sigmoid", "tanh"});
    return record.is({"mean", "sum"}) ||
           (record.operation->is_pointwise && !record.operation->mentions("norm") && !selects);
  });
}

}  // namespace

void check_loss_graph(const Operand& loss, RecordId start) {
  check_all_ignored(loss, start);
  check_broadcasts(loss, start);
  tape().walk_back(loss, [&](const Record& record) {
    if (record.id <= start || !record.is_in_graph()) return false;
    check_activation(record);
    if (record.is({"log_softmax"})) check_reshaped_logits(record);
    if (record.is({"mul"}) && record.inputs.size() == 2) check_single_output(record);
    if (record.is({"nll_loss", "nll_loss2d", "binary_cross_entropy"})) check_softmax_dim(record);
    if (record.is({"sub"}) && record.inputs.size() == 2) check_kl_div(record);
    return true;
  });
}

}  // namespace candor::guard
