#include "engine/train/loader.h"

#include <ATen/Parallel.h>
#include <omp.h>

#include <algorithm>

#include "data/audit.h"
#include "diag/activity.h"
#include "ops/fast/work.h"

namespace candor {

int64_t Loader::batches_ahead(const Machine& machine, int64_t batch_size) {
  return machine.workers == 0 ? 0 : 2 + (machine.workers / batch_size);
}

Loader::Loader(const Dataset& dataset, BatchPlan plan, Rng rng, const Machine& machine)
    : dataset_(dataset), plan_(std::move(plan)), rng_(rng), machine_(machine) {
  try {
    for (int i = 0; i < machine.workers; ++i) workers_.emplace_back([this] { work(); });
  } catch (...) {
    dismiss_workers();  // otherwise joining the threads that did start would hang
    throw;
  }
}

Loader::~Loader() { dismiss_workers(); }

void Loader::dismiss_workers() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
}

void Loader::load(Slot& slot, size_t index) const {
  const SampleId id = slot.batch.ids[index];
  try {
    const Activity activity("loading sample " + dataset_.origin(id).sample);
    slot.samples[index] = dataset_.load(id, rng_.fork(id));
  } catch (const Fault& fault) {
    slot.failures[index] = std::make_exception_ptr(Fault(naming_sample(fault.finding(), dataset_.origin(id))));
  } catch (...) {
    slot.failures[index] = std::current_exception();
  }
}

void Loader::collate(Slot& slot) const {
  if (std::ranges::any_of(slot.failures, [](const auto& failure) { return failure != nullptr; })) return;
  try {
    slot.batch.tensors = dataset_.collate(std::exchange(slot.samples, {}));
    if (machine_.device.is_cuda()) {
      for (Tensor& tensor : slot.batch.tensors) tensor = tensor.pin_memory();
    }
  } catch (...) {
    slot.failures.front() = std::current_exception();
  }
}

Loader::Slot Loader::load_on_computing_threads(const SampleIds& ids) const {
  Slot slot(ids);
  ops::fast::take_work(machine_.threads, std::ssize(ids), [&](int64_t, int64_t index) { load(slot, index); });
  collate(slot);
  return slot;
}

// Returns a slot with a sample left to claim, and opens a new one if the queue has room. Otherwise returns null.
Loader::Slot* Loader::open_slot() {
  if (!slots_.empty() && slots_.back().claimed < slots_.back().batch.ids.size()) return &slots_.back();
  const size_t begun = delivered_ + slots_.size();
  if (begun == plan_.size() || std::ssize(slots_) >= batches_ahead(machine_, std::ssize(plan_.front()))) return nullptr;
  return &slots_.emplace_back(plan_[begun]);
}

void Loader::work() {
  const SignalStack signal_stack;
  // Stops each worker from starting its own OpenMP pool. ATen's lazy initialisation must come first, or it would undo
  // it.
  at::internal::lazy_init_num_threads();
  omp_set_num_threads(1);
  std::unique_lock lock(mutex_);
  while (true) {
    Slot* slot = nullptr;
    changed_.wait(lock, [&] {
      slot = open_slot();
      return closing_ || slot != nullptr;
    });
    if (closing_) return;
    const size_t index = slot->claimed++;
    lock.unlock();
    load(*slot, index);
    lock.lock();
    if (++slot->loaded < slot->batch.ids.size()) continue;
    lock.unlock();
    collate(*slot);
    lock.lock();
    slot->ready = true;
    changed_.notify_all();
  }
}

Loader::Slot Loader::wait_for_workers() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !slots_.empty() && slots_.front().ready; });
  Slot slot = std::move(slots_.front());
  slots_.pop_front();
  ++delivered_;
  changed_.notify_all();
  return slot;
}

Batch Loader::next() {
  Slot slot = workers_.empty() ? load_on_computing_threads(plan_.at(delivered_++)) : wait_for_workers();
  for (const std::exception_ptr& failure : slot.failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return std::move(slot.batch);
}

}  // namespace candor
