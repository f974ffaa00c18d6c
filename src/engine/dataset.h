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
  // Tokens or pixels, where samples differ in the work that they take. Batches then group like costs.
  [[nodiscard]] virtual int64_t cost(SampleId /*id*/) const { return 0; }
  // By default, stacks the samples' tensors on a new first axis.
  [[nodiscard]] virtual Tensors collate(const std::vector<Tensors>& samples) const;

  [[nodiscard]] Costs costs() const {
    return [this](SampleId id) { return cost(id); };
  }
};

}  // namespace candor
