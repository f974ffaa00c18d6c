#pragma once

#include <functional>
#include <optional>

#include "diag/origin.h"
#include "formats/exhibits.h"
#include "ops/rng.h"
#include "ops/tensor.h"

namespace candor {

// A sample's index in its Dataset.
using SampleId = int64_t;
using SampleIds = std::vector<SampleId>;
using Costs = std::function<int64_t(SampleId)>;

struct Batch {
  SampleIds ids;
  Tensors tensors;  // on the CPU
};

// A map-style dataset. It is immutable, so any thread may call it.
class Dataset {
 public:
  virtual ~Dataset() = default;

  [[nodiscard]] virtual int64_t size() const = 0;
  [[nodiscard]] virtual Origin origin(SampleId id) const = 0;
  // Decodes and augments. Throws Fault if the sample is no longer what the check saw.
  [[nodiscard]] virtual Tensors load(SampleId id, Rng rng) const = 0;
  // The sample's size in tokens or pixels, if samples differ in the work that they take. Batches are bucketed by it.
  [[nodiscard]] virtual int64_t cost(SampleId /*id*/) const { return 0; }
  // By default, stacks the samples' tensors on a new first axis.
  [[nodiscard]] virtual Tensors collate(const std::vector<Tensors>& samples) const;

  // Draws what load() returned, for the report. If it throws, the report leaves that image out.
  [[nodiscard]] virtual std::optional<exhibit::Card> draw_loaded(const Tensors& /*sample*/) const { return {}; }

  [[nodiscard]] Costs costs() const {
    return [this](SampleId id) { return cost(id); };
  }
};

}  // namespace candor
