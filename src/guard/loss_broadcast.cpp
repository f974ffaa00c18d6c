// Detects a loss that broadcasts [N, 1] against [N], and so compares every sample with every other.
#include <ATen/ExpandUtils.h>
#include <fmt/format.h>

#include "diag/phrases.h"
#include "guard/training_checks.h"

namespace candor::guard {
namespace {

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

}  // namespace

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

}  // namespace candor::guard
