#include "engine/train/profile.h"

#include <ATen/DeviceAccelerator.h>
#include <torch/csrc/autograd/variable.h>

#include <list>

#include "diag/progress.h"
#include "engine/options.h"
#include "engine/train/loader.h"
#include "engine/train/sampler.h"
#include "engine/train/train_step.h"
#include "ranks/stop_signal.h"

namespace candor {
namespace {

struct LayerTime {
  std::string name;
  double forward = 0;
  double backward = 0;
};

class LayerClock {
 public:
  explicit LayerClock(at::Device device) : device_(device) {}

  // The seconds since the last lap.
  double lap() {
    if (!device_.is_cpu()) at::accelerator::synchronizeDevice(device_.index());
    return std::exchange(watch_, {}).seconds();
  }

  void see(const std::string& name, const Tensor& output) {
    auto layer = std::ranges::find(layers, name, &LayerTime::name);
    if (layer == layers.end()) layer = layers.insert(layer, {name});
    layer->forward += lap();
    running_ = &*layer;
    // A ReLU that is fused into the layer before it has that layer's output, and no backward pass of its own.
    if (!output.requires_grad() || std::exchange(last_maker_, output.grad_fn().get()) == output.grad_fn().get()) return;
    // A layer's backward pass starts when the gradient of its output is ready.
    output.register_hook([this, layer](const Tensor&) {
      end_backward();
      running_ = &*layer;
    });
  }

  void end_backward(double other_seconds = 0) {
    const double seconds = lap() - other_seconds;
    if (running_ != nullptr) running_->backward += seconds;
    last_maker_ = nullptr;
  }

  std::list<LayerTime> layers;

 private:
  at::Device device_;
  Stopwatch watch_;
  LayerTime* running_ = nullptr;
  const void* last_maker_ = nullptr;
};

}  // namespace

Json profile_steps(const Recipe& recipe, const Job& job, const Request& request, VerifiedKernels& kernels) {
  const int64_t steps = request.config.value(opt::kProfileSteps);
  const BatchPlan epoch = make_sampler(job, request.config)->example_batches(steps);
  BatchPlan plan;
  for (int64_t step = 0; step <= steps; ++step) plan.push_back(epoch[step % epoch.size()]);
  TrainStep train_step(recipe, job, request.config, kernels);
  Loader loader(*job.training, std::move(plan), Rng(0), request.machine);
  train_step.step(std::vector{loader.next()}, 0, Rng(0));  // a warm-up step, which takes the page faults

  LayerClock clock(request.machine.device);
  double data = 0;
  double checks = 0;
  double update = 0;
  while (loader.has_more()) {
    throw_if_stopped();
    const Batch batch = loader.next();
    data += clock.lap();
    const StepResult result = train_step.find_gradients(
        {&batch, 1}, Rng(0), [&](const std::string& name, const Tensor& output) { clock.see(name, output); });
    clock.end_backward(result.check_seconds);
    checks += result.check_seconds;
    train_step.optimizer().update(0, 1);
    update += clock.lap();
  }
  const auto count = static_cast<double>(steps);
  Json layers = Json::array();
  for (const auto& [name, forward, backward] : clock.layers)
    layers.push_back({{"name", name}, {"forward", forward / count}, {"backward", backward / count}});
  return {{"layers", layers}, {"data", data / count}, {"checks", checks / count}, {"update", update / count}};
}

}  // namespace candor
