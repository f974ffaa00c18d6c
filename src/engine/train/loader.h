#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "engine/machine.h"
#include "engine/train/batch_plan.h"

namespace candor {

// Loads a plan's batches in order. Their contents depend only on `rng` and the samples' ids, never on the threads.
class Loader {
 public:
  Loader(const Dataset& dataset, BatchPlan plan, Rng rng, const Machine& machine);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader();

  [[nodiscard]] bool has_more() const { return delivered_ < plan_.size(); }
  // Rethrows any exception from loading one of the batch's samples.
  Batch next();

  // The number of batches that a loader prefetches.
  static int64_t batches_ahead(const Machine& machine, int64_t batch_size);

 private:
  struct Slot {
    explicit Slot(const SampleIds& ids) : batch{.ids = ids}, samples(ids.size()), failures(ids.size()) {}

    Batch batch;
    std::vector<Tensors> samples;
    std::vector<std::exception_ptr> failures;
    size_t claimed = 0;
    size_t loaded = 0;
    bool ready = false;
  };

  void load(Slot& slot, size_t index) const;
  void collate(Slot& slot) const;
  Slot load_on_computing_threads(const SampleIds& ids) const;
  Slot wait_for_workers();
  Slot* open_slot();
  void work();
  void dismiss_workers();

  const Dataset& dataset_;
  BatchPlan plan_;
  Rng rng_;
  const Machine& machine_;

  std::mutex mutex_;
  std::condition_variable changed_;
  size_t delivered_ = 0;
  std::deque<Slot> slots_;  // the batches from `delivered_` on that have been begun
  bool closing_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace candor
