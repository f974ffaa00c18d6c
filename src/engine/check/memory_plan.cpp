#include "engine/check/memory_plan.h"

#include <c10/core/Allocator.h>
#include <c10/util/ThreadLocalDebugInfo.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <malloc.h>
#include <torch/csrc/autograd/variable.h>

#include <mutex>

#include "diag/phrases.h"
#include "engine/options.h"
#include "engine/train/loader.h"
#include "ops/tensor_heap.h"
#include "ranks/ranks.h"

namespace candor {
namespace {

// Allows for fragmentation.
constexpr double kPacking = 1.1;
// A suggested batch size keeps this margin below the limit, so that it really does fit.
constexpr double kAdviceMargin = 1.25;

std::string smaller_model_advice(const Job& job, const Config& config) {
  if (job.size_flags.empty()) return "make the model or its input smaller, or train where there is more memory";
  std::vector<std::string> flags;
  flags.reserve(job.size_flags.size());
  for (const auto& [name, value] : job.size_flags) flags.push_back(config.origin(name).flag);
  return fmt::format("lower {}, or train where there is more memory", fmt::join(flags, " or "));
}

// Tracks live tensor bytes. It locks, because on a GPU the backward pass reports from another thread.
class Meter final : public c10::MemoryReportingInfoBase {
 public:
  explicit Meter(at::Device device) : device_(device) {}

  void reportMemoryUsage(void* /*block*/, int64_t bytes, size_t /*allocated*/, size_t /*reserved*/,
                         at::Device device) override {
    if (device != device_) return;
    const std::scoped_lock lock(mutex_);
    live_bytes_ += bytes;
    peaks.back() = std::max(peaks.back(), live_bytes_);
  }
  [[nodiscard]] bool memoryProfilingEnabled() const override { return true; }

  void begin_stretch() {
    const std::scoped_lock lock(mutex_);
    peaks.push_back(live_bytes_);
  }

  std::vector<int64_t> peaks = {0};

 private:
  at::Device device_;
  std::mutex mutex_;
  int64_t live_bytes_ = 0;
};

}  // namespace

MemoryProfile MemoryProfile::measure(at::Device device, int64_t size,
                                     const std::function<void(const Observer&)>& work) {
  const auto meter = std::make_shared<Meter>(device);
  const c10::DebugInfoGuard metering(c10::DebugInfoKind::PROFILER_STATE, meter);
  work([meter](const std::string&, const Tensor& output) {
    meter->begin_stretch();
    if (output.requires_grad()) output.register_hook([meter](const Tensor&) { meter->begin_stretch(); });
  });
  return {size, meter->peaks};
}

int64_t MemoryProfile::extrapolate(const MemoryProfile& larger, int64_t size) const {
  const auto on_line = [&](int64_t small, int64_t large) {
    if (larger.batch_size == batch_size) return small * std::max(size, batch_size) / batch_size;
    return small + (std::max<int64_t>(large - small, 0) * (size - batch_size) / (larger.batch_size - batch_size));
  };
  if (peaks.size() != larger.peaks.size()) return on_line(peak_bytes(), larger.peak_bytes());
  int64_t peak = 0;
  for (size_t i = 0; i < peaks.size(); ++i) peak = std::max(peak, on_line(peaks[i], larger.peaks[i]));
  return peak;
}

int64_t MemoryPlan::queue_bytes(const Machine& machine, int64_t batch_size, int64_t accumulate) const {
  return (accumulate + Loader::batches_ahead(machine, batch_size)) * batch_size * sample_bytes;
}

int64_t MemoryPlan::peak_bytes(const Machine& machine, int64_t batch_size, int64_t accumulate) const {
  const int64_t tensors = small.extrapolate(large, batch_size) + (accumulate > 1 ? gradient_bytes : 0);
  const int64_t others = fixed_bytes + (machine.device.is_cpu() ? queue_bytes(machine, batch_size, accumulate) : 0);
  return static_cast<int64_t>(correction * (static_cast<double>(others) + (kPacking * static_cast<double>(tensors))));
}

bool MemoryPlan::leaves_room(const Machine& machine, int64_t samples, int64_t batch_size, int64_t accumulate) const {
  const int64_t need = peak_bytes(machine, largest_shard(largest_batch(samples, batch_size)), accumulate);
  return need + static_cast<int64_t>(static_cast<double>(need - fixed_bytes) * (kAdviceMargin - 1)) <= limit_bytes;
}

int64_t MemoryPlan::smaller_batch(const Machine& machine, int64_t samples, int64_t batch_size,
                                  int64_t per_update) const {
  int64_t best = 0;
  // A batch of one is never advised: batch norm learns nothing from it.
  for (int64_t size = std::min(batch_size, samples) - 1; size >= std::max(2, ranks::count()); --size) {
    if (!leaves_room(machine, samples, size, batches_in_update(per_update, size))) continue;
    if (best == 0 || (per_update % size == 0 && 2 * size > best)) best = size;
    if (per_update % size == 0) break;
  }
  return best;
}

Finding does_not_fit(const MemoryPlan& plan, int64_t needed_bytes, const Job& job, const Request& request) {
  const Config& config = request.config;
  const bool is_typed_limit = config.get(opt::kMemoryLimit) == plan.limit_bytes;
  Finding finding{
      .code = Code::OutOfMemory,
      .where = config.origin(opt::kBatchSize),
      .message = fmt::format("training with {} needs {} of {}memory, and {} {}", config.as_written(opt::kBatchSize),
                             bytes_text(needed_bytes), request.machine.device.is_cuda() ? "GPU " : "",
                             bytes_text(plan.limit_bytes), is_typed_limit ? "is allowed" : "is free")};
  if (is_typed_limit) finding.related.push_back({config.origin(opt::kMemoryLimit), "sets the limit"});

  const int64_t samples = job.training->size();
  const int64_t per_update = config.value(opt::kBatchSize) * config.value(opt::kAccumulate);
  const auto accumulate_for = [&](int64_t size) { return batches_in_update(per_update, size); };
  const auto need_of = [&](int64_t size) {
    return plan.peak_bytes(request.machine, largest_shard(largest_batch(samples, size)), accumulate_for(size));
  };
  const int64_t best = plan.smaller_batch(request.machine, samples, config.value(opt::kBatchSize), per_update);
  if (best == 0) {
    finding.cause = fmt::format("even a batch of 2 needs about {}", bytes_text(need_of(2)));
    finding.fix = smaller_model_advice(job, config);
  } else {
    finding.fix = fmt::format("pass --batch-size {} --accumulate {}, which needs about {} and updates on {} samples",
                              best, accumulate_for(best), bytes_text(need_of(best)), best * accumulate_for(best));
  }
  return finding;
}

Finding nothing_fits(const std::string& cause, const Job& job, const Config& config) {
  return {.code = Code::OutOfMemory,
          .message = "the model does not fit in memory even with the smallest batch",
          .cause = cause,
          .fix = smaller_model_advice(job, config)};
}

void give_back_memory() {
  ops::release_tensor_heap();
  ::malloc_trim(0);
}

}  // namespace candor
