// A column meets a vector, and the loss compares every sample with every other.
#include <ATen/ExpandUtils.h>
#include <fmt/format.h>

#include "diag/phrases.h"
#include "guard/review.h"

namespace candor::guard {
namespace {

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

bool warn_if_outer(const Record& record) {
  const c10::DimVector a = own_shape(record.inputs[0]);
  const c10::DimVector b = own_shape(record.inputs[1]);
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

// The target may have grown before it met the prediction, as `reward + next_value` does.
void review_target(const Operand& prediction, const Operand& target, RecordId start) {
  if (c10::multiply_integers(own_shape(prediction)) >= c10::multiply_integers(own_shape(target))) return;
  bool is_found = false;
  tape().walk_back(target, [&](const Record& record) {
    if (is_found || record.id <= start || !record.operation->is_pointwise) return false;
    is_found = record.is({"add", "sub", "mul"}) && record.inputs.size() == 2 && warn_if_outer(record);
    return true;
  });
}

void review_pair(const Record& record, RecordId start) {
  if (record.inputs.size() < 2 || !(record.operation->is_loss || record.is({"sub", "mul"}))) return;
  const Operand& first = record.inputs[0];
  const Operand& second = record.inputs[1];
  // Two of the model's own tensors are often compared in pairs on purpose.
  if (!record.operation->is_loss && first.requires_grad == second.requires_grad) return;
  if (record.operation->is_loss && first.sizes != second.sizes) return;
  if (warn_if_outer(record) || record.is({"mul"})) return;
  review_target(first.requires_grad ? first : second, first.requires_grad ? second : first, start);
}

}  // namespace

// Only where all pairs are simply summed up is a broadcast surely a mistake. Masks select among them, and so do the
// smooth steps and kernels of ranking losses and density estimates.
void review_broadcasts(const Operand& loss, RecordId start) {
  tape().walk_back(loss, [&](const Record& record) {
    if (record.id <= start || !record.is_in_graph()) return false;
    review_pair(record, start);
    const bool selects = record.is({"where", "masked_fill", "exp", "sigmoid", "tanh"});
    return record.is({"mean", "sum"}) ||
           (record.operation->is_pointwise && !record.operation->mentions("norm") && !selects);
  });
}

}  // namespace candor::guard
