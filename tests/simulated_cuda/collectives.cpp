#include <ATen/core/LegacyTypeDispatch.h>

#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "device.h"
#include "memory.h"

namespace c10d {
namespace {

struct Collective {
  std::vector<at::Tensor> values;
  c10::intrusive_ptr<Work> carrying;
  bool has_ended = false;
};

class QueuedWork final : public Work {
 public:
  explicit QueuedWork(std::shared_ptr<const Collective> collective) : collective_(std::move(collective)) {}

  bool isCompleted() override {
    simulated::make_progress();
    return collective_->has_ended;
  }
  // It holds up the stream, and not the host.
  bool wait(std::chrono::milliseconds /*timeout*/) override { return true; }

 private:
  std::shared_ptr<const Collective> collective_;
};

}  // namespace

ProcessGroupNCCL::ProcessGroupNCCL(const c10::intrusive_ptr<Store>& store, int rank, int size,
                                   const c10::intrusive_ptr<Options>& options)
    : Backend(rank, size) {
  auto carried = ProcessGroupGloo::Options::create(options->timeout);
  carried->devices.push_back(ProcessGroupGloo::createDeviceForHostname("127.0.0.1"));
  gloo_ = c10::make_intrusive<ProcessGroupGloo>(store, rank, size, carried);
}

// If another rank has gone, it never ends.
c10::intrusive_ptr<Work> ProcessGroupNCCL::enqueue(const at::Tensor& tensor, const char* name, const Start& start) {
  TORCH_CHECK(tensor.is_cuda() && tensor.is_non_overlapping_and_dense(), "Tensors must be CUDA and dense");
  TORCH_CHECK(!*is_aborted_, "NCCL communicator was aborted");
  const simulated::Launch launch("collective", name, tensor.device().index());
  launch.writes(tensor.storage());
  const auto collective = std::make_shared<Collective>();
  simulated::queue([collective, start, place = simulated::mirror(tensor), is_aborted = is_aborted_] {
    if (*is_aborted) return true;
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    if (!collective->carrying) {
      collective->values = {place.clone()};
      collective->carrying = start(collective->values);
    }
    if (!collective->carrying->isCompleted() || !collective->carrying->isSuccess()) return false;
    place.copy_(collective->values.front());
    return collective->has_ended = true;
  });
  return c10::make_intrusive<QueuedWork>(collective);
}

c10::intrusive_ptr<Work> ProcessGroupNCCL::allreduce(std::vector<at::Tensor>& tensors,
                                                     const AllreduceOptions& options) {
  return enqueue(tensors.at(0), "allreduce",
                 [gloo = gloo_, options](auto& values) { return gloo->allreduce(values, options); });
}

c10::intrusive_ptr<Work> ProcessGroupNCCL::broadcast(std::vector<at::Tensor>& tensors,
                                                     const BroadcastOptions& options) {
  return enqueue(tensors.at(0), "broadcast",
                 [gloo = gloo_, options](auto& values) { return gloo->broadcast(values, options); });
}

}  // namespace c10d
