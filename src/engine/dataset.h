#pragma once

#include "diag/origin.h"
#include "engine/batch_plan.h"
#include "ops/rng.h"
#include "ops/tensor.h"

namespace candor {

struct Batch {
  SampleIds ids;
  Tensors tensors;  // on the CPU
};

// Immutable, so any thread may call it.
class Dataset {
 public:
  virtual ~Dataset() = default;

  [[nodiscard]] virtual int64_t size() const = 0;
  [[nodiscard]] virtual Origin origin(SampleId id) const = 0;
  // Decodes and augments. Throws Fault if the sample is no longer what the check saw.
  [[nodiscard]] virtual Tensors load(SampleId id, Rng rng) const = 0;
  // By default, stacks the samples' tensors on a new first axis.
  [[nodiscard]] virtual Tensors collate(const std::vector<Tensors>& samples) const;
};

}  // namespace candor
