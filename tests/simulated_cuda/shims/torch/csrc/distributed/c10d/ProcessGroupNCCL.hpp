#pragma once

#include <atomic>
#include <memory>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

namespace c10d {

// Collectives that are queued on the device as NCCL's are: wait() returns before they end. Gloo carries the values.
class ProcessGroupNCCL final : public Backend {
 public:
  struct Options : Backend::Options {
    Options() : Backend::Options("nccl") {}
    static c10::intrusive_ptr<Options> create() { return c10::make_intrusive<Options>(); }
  };

  ProcessGroupNCCL(const c10::intrusive_ptr<Store>& store, int rank, int size, const c10::intrusive_ptr<Options>& options);

  c10::intrusive_ptr<Work> allreduce(std::vector<at::Tensor>& tensors, const AllreduceOptions& options) override;
  c10::intrusive_ptr<Work> broadcast(std::vector<at::Tensor>& tensors, const BroadcastOptions& options) override;
  void abort() override { *is_aborted_ = true; }

 private:
  using Start = std::function<c10::intrusive_ptr<Work>(std::vector<at::Tensor>&)>;
  c10::intrusive_ptr<Work> enqueue(const at::Tensor& tensor, const char* name, const Start& start);

  c10::intrusive_ptr<Backend> gloo_;
  std::shared_ptr<std::atomic<bool>> is_aborted_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace c10d
