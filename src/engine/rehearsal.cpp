#include "engine/rehearsal.h"

#include <malloc.h>

#include <algorithm>
#include <set>

#include "diag/activity.h"
#include "diag/progress.h"
#include "engine/course.h"
#include "engine/evaluate.h"
#include "engine/failure.h"
#include "engine/gpu.h"
#include "engine/host.h"
#include "engine/memory_plan.h"
#include "engine/shares.h"
#include "engine/stop_signal.h"
#include "ops/tensor_heap.h"
#include "ranks/ranks.h"

namespace candor {
namespace {

// A first step pays for page faults and for making kernels. Below this it is worth timing a second.
constexpr double kSecondsWorthRepeating = 5;

int64_t bytes_of(const nn::NamedTensors& tensors) {
  int64_t bytes = 0;
  for (const auto& [name, value] : tensors) bytes += static_cast<int64_t>(value.nbytes());
  return bytes;
}

void give_back_memory() {
  ops::release_tensor_heap();
  ::malloc_trim(0);
}

// Listing a million samples can take more than training a small model on them. It is read once, since later peaks
// may be those of batches that were tried and not chosen.
int64_t peak_before_any_step() {
  static const int64_t bytes = host::peak_resident_bytes();
  return bytes;
}

class Rehearsal {
 public:
  Rehearsal(const Recipe& recipe, const Job& job, const Request& request, VerifiedKernels& kernels)
      : job_(job),
        request_(request),
        machine_(request.machine),
        kernels_(kernels),
        learner_(recipe, job, request.config, kernels),
        plan_(sample_plan(job, request.config, request.config.integer("accumulate"))),
        by_cost_(job.regimen ? plan_.front() : by_falling_cost(job.training->size(), job.training->costs())),
        batch_size_(largest_share(largest_batch(job.training->size(), request.config.integer("batch-size")))),
        accumulate_(std::min(request.config.integer("accumulate"), std::ssize(plan_))) {
    request.result["parameters"] = learner_.model().parameters.element_count();
  }

  const MemoryPlan& plan_memory(bool always_probes = false) {
    const Config& config = request_.config;
    if (job_.regimen && !always_probes) {
      memory_.small = Footprint::known(0, 0);
      memory_.large = Footprint::known(batch_size_, job_.regimen->least_step_bytes);
    } else {
      probe_small_batches();
    }
    give_back_memory();
    memory_.gradient_bytes = bytes_of(learner_.model().parameters.trainable());
    if (machine_.device.is_cuda()) {
      memory_.fixed_bytes = bytes_of(learner_.model().parameters.values()) + bytes_of(learner_.optimizer().state());
      // libtorch still holds what the small steps used, and will use it again.
      memory_.limit_bytes = memory_.fixed_bytes + (job_.regimen ? 0 : memory_.large.peak_bytes()) + gpu::free_bytes();
    } else {
      memory_.fixed_bytes = host::resident_bytes();
      memory_.limit_bytes = memory_.fixed_bytes + (host::available_bytes() / ranks::count_on_machine());
    }
    if (config.has("memory-limit")) memory_.limit_bytes = std::min(memory_.limit_bytes, config.integer("memory-limit"));
    return memory_;
  }

  void take_real_step() {
    const int64_t predicted = memory_.peak_bytes(machine_, batch_size_, accumulate_);
    require_fit(predicted);
    int64_t measured = 0;
    try {
      measured = measure_real_step();
    } catch (const std::exception& error) {
      if (!out_of_memory_reason(error)) throw;
      measured = memory_.limit_bytes + (memory_.limit_bytes / 10);
    }
    memory_.correction = std::max(1.0, static_cast<double>(measured) / static_cast<double>(predicted));
    require_fit(measured);
  }

  // Verifies the kernels at each size of batch that a run will meet, and estimates its time.
  void verify_and_time(int64_t first_step) {
    const bool routes_held = kernels_.kernels().verify_pending();
    for (const size_t size : std::set{plan_.front().size(), plan_.back().size()}) {
      throw_if_stopped();
      const bool is_usual = size == plan_.front().size();
      if (std::cmp_equal(size, batch_size_) && routes_held && is_finite_ && batch_seconds_ > kSecondsWorthRepeating)
        continue;
      const double start = working_seconds();
      const Batch batch = load(static_cast<int64_t>(size), machine_, Cost::Usual);
      const double loading = working_seconds() - start;
      learner_.step({&batch, 1}, 0, Rng(0));
      const double computing = working_seconds() - start - loading;
      if (is_usual)
        batch_seconds_ =
            std::min(batch_seconds_, machine_.workers == 0 ? loading + computing : std::max(loading, computing));
    }
    const Schedule schedule = schedule_of(job_, request_.config);
    const int64_t epoch_steps = schedule.epoch_steps();
    const double step_seconds = batch_seconds_ * static_cast<double>(accumulate_);
    const int64_t steps = std::max<int64_t>(schedule.steps() - first_step, 0);
    const int64_t epochs = (steps + epoch_steps - 1) / epoch_steps;
    const double total =
        (step_seconds * static_cast<double>(steps)) + (validation_seconds() * static_cast<double>(epochs));
    request_.result["time"] = {
        {"step_seconds", step_seconds}, {"total_seconds", total}, {"steps", steps}, {"epochs", epochs}};
    if (job_.regimen) request_.result["time"].erase("epochs");
    request_.result["kernels_verified"] = kernels_.kernels().verified_count();
  }

 private:
  [[nodiscard]] double working_seconds() const { return clock_.seconds() - kernels_.kernels().seconds_verifying(); }

  enum class Cost : std::uint8_t { Highest, Usual };

  Batch load(int64_t size, const Machine& machine, Cost cost = Cost::Highest) {
    const auto first = by_cost_.begin() + (cost == Cost::Highest ? 0 : (std::ssize(by_cost_) - size) / 2);
    return Loader(*job_.training, {SampleIds(first, first + size)}, Rng(0), machine).next();
  }

  void probe_small_batches() {
    kernels_.kernels().set_probing(true);
    memory_.small = memory_.large = footprint_at(std::min<int64_t>(2, batch_size_));
    const Config& config = request_.config;
    const bool nothing_will_fit =
        config.has("memory-limit") && memory_.small.peak_bytes() > config.integer("memory-limit");
    try {
      if (batch_size_ > 4 && !nothing_will_fit) memory_.large = footprint_at(4);
    } catch (const std::exception& error) {
      if (!out_of_memory_reason(error)) throw;
    }
    kernels_.kernels().set_probing(false);
    learner_.optimizer().clear_gradients();
  }

  Footprint footprint_at(int64_t size) {
    throw_if_stopped();
    // On this thread alone, whose tensors are held to the memory that is free.
    const Batch batch = load(size, Machine());
    memory_.sample_bytes = 0;
    for (const Tensor& tensor : batch.tensors) memory_.sample_bytes += static_cast<int64_t>(tensor.nbytes()) / size;
    learner_.optimizer().clear_gradients();
    return Footprint::measure(machine_.device, size, [&](const Observer& meter) {
      learner_.find_gradients({&batch, 1}, Rng(0), [&](const std::string& layer, const Tensor& output) {
        Shape shape = output.sizes().vec();
        if (!shape.empty() && shape[0] == size) shape[0] = std::ssize(plan_.front());
        request_.result["shapes"][layer] = shape;
        meter(layer, output);
      });
    });
  }

  int64_t measure_real_step() {
    const double start = working_seconds();
    // The second batch of an update meets the first one's gradients.
    const std::vector<Batch> batches(std::min<int64_t>(accumulate_, 2), load(batch_size_, machine_));
    const Footprint footprint = Footprint::measure(machine_.device, batch_size_, [&](const Observer&) {
      is_finite_ = learner_.find_gradients(batches, Rng(0)).is_finite;
    });
    batch_seconds_ = (working_seconds() - start) / static_cast<double>(batches.size());
    learner_.optimizer().clear_gradients();
    if (machine_.device.is_cuda()) return memory_.fixed_bytes + footprint.peak_bytes();
    // The heap keeps its pages, so what is resident now is the step's peak. It held one batch of the queue.
    return host::resident_bytes() + memory_.queue_bytes(machine_, batch_size_, accumulate_) -
           (batch_size_ * memory_.sample_bytes);
  }

  void require_fit(int64_t bytes) {
    Json& memory = request_.result["memory"];
    const bool is_on_gpu = machine_.device.is_cuda();
    const int64_t on_host =
        is_on_gpu ? host::resident_bytes() + memory_.queue_bytes(machine_, batch_size_, accumulate_) : bytes;
    memory["peak_bytes"] = std::max(on_host, earlier_peak_bytes_);
    if (is_on_gpu) memory["device_peak_bytes"] = bytes;
    memory["limit_bytes"] = memory_.limit_bytes;
    if (bytes > memory_.limit_bytes) throw Fault(does_not_fit(memory_, bytes, job_, request_));
  }

  double validation_seconds() {
    if (!job_.validation) return 0;
    const auto run = [&] {
      return evaluate_first_batch(learner_.model(), *job_.validation, machine_, kernels_.context());
    };
    run();  // verifies its kernels, which takes longer than running them
    const Stopwatch watch;
    const double share = run();
    return watch.seconds() / share;
  }

  const Job& job_;
  const Request& request_;
  const Machine& machine_;
  VerifiedKernels& kernels_;
  Learner learner_;
  BatchPlan plan_;
  SampleIds by_cost_;
  int64_t batch_size_;  // of the largest batch
  int64_t accumulate_;
  int64_t earlier_peak_bytes_ = peak_before_any_step();
  Stopwatch clock_;
  MemoryPlan memory_;
  double batch_seconds_ = 0;
  bool is_finite_ = true;
};

}  // namespace

MemoryPlan probe_memory(const Recipe& recipe, const Job& job, const Request& request, VerifiedKernels& kernels) {
  return Rehearsal(recipe, job, request, kernels).plan_memory(/*always_probes=*/true);
}

void rehearse(const Recipe& recipe, const Job& job, const Request& request, VerifiedKernels& kernels,
              int64_t first_step) {
  const Activity activity("rehearsing a step");
  std::optional<Rehearsal> rehearsal;
  try {
    rehearsal.emplace(recipe, job, request, kernels);
    rehearsal->plan_memory();
  } catch (const Fault& fault) {
    Finding finding = fault.finding();
    if (finding.code == Code::InputTooSmall) {
      for (const auto& [flag, value] : job.size_flags) {
        finding.related.push_back({request.config.origin(flag), "is " + std::to_string(value)});
      }
    }
    throw Fault(finding);
  } catch (const std::exception& error) {
    if (const auto reason = out_of_memory_reason(error)) throw Fault(nothing_fits(*reason, job, request.config));
    throw;
  }
  rehearsal->take_real_step();
  rehearsal->verify_and_time(first_step);
}

}  // namespace candor
