// Checks the leaves of the autograd graph for faults that no optimizer would show.
#include <fmt/format.h>

#include "guard/training_checks.h"

namespace candor::guard {
namespace {

constexpr int64_t kPassesWithNewLayer = 3;

const Record* last_write(const at::Tensor& leaf, RecordId since) {
  const RecordId writer = is_plain(leaf) ? tape().writer_of(storage_of(leaf)) : 0;
  return writer > since ? tape().find(writer) : nullptr;
}

// Whether the program has updated the leaf from a .grad that it has not cleared since.
bool keeps_applied_gradient(const at::Tensor& leaf, RecordId since) {
  if (last_write(leaf, since) == nullptr || !is_plain(leaf.grad())) return false;
  const c10::StorageImpl* gradient = storage_of(leaf.grad());
  bool is_applied = false;
  tape().walk_back(tape().operand(leaf), [&](const Record& record) {
    if (record.id <= since) return false;
    is_applied |= std::ranges::count(record.inputs, gradient, &Operand::key) > 0;
    return !is_applied;
  });
  return is_applied && leaf.grad().any().item<bool>();
}

// nn.init fills a tensor that already requires grad. Random noise is drawn first and gets requires_grad afterwards.
bool is_initialised_in_forward(const Record* write) {
  return write != nullptr && write->is({"uniform", "normal"}) && write->operation->overwrites &&
         write->inputs[0].requires_grad && write->site.module != 0;
}

}  // namespace

void check_leaves(const std::vector<at::Tensor>& leaves, const BackwardPass& pass) {
  const Record* update = nullptr;
  const Record* initialisation = nullptr;
  for (const at::Tensor& leaf : leaves) {
    const Record* write = last_write(leaf, pass.previous_start);
    if (is_initialised_in_forward(write)) initialisation = write;
    if (update == nullptr && keeps_applied_gradient(leaf, pass.previous_start)) update = write;
  }
  auto& seen = state.training;
  seen.uncleared_updates = update != nullptr ? seen.uncleared_updates + 1 : 0;
  seen.passes_with_new_layer = initialisation != nullptr ? seen.passes_with_new_layer + 1 : 0;
  if (seen.uncleared_updates == kUnclearedSteps) warn_of_uncleared(update->site, "set .grad to None after each update");
  if (seen.passes_with_new_layer != kPassesWithNewLayer) return;
  warn({.finding = {.code = Code::NoUpdate,
                    .message = fmt::format("a parameter of {} is made anew in each forward pass, so it never learns",
                                           initialisation->inputs[0].text()),
                    .fix = "build the layer once, in __init__"},
        .site = initialisation->site});
}

}  // namespace candor::guard
