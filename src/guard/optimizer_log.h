#pragma once

#include <optional>
#include <thread>
#include <vector>

#include "guard/report.h"

namespace candor::guard {

class WeakTensor {
 public:
  WeakTensor() = default;
  explicit WeakTensor(const at::Tensor& tensor) : weak_(tensor.getIntrusivePtr()) {}
  [[nodiscard]] at::Tensor lock() const { return weak_.expired() ? at::Tensor() : at::Tensor(weak_.lock()); }
  [[nodiscard]] bool is(const at::Tensor& tensor) const {
    return weak_._unsafe_get_target() == tensor.unsafeGetTensorImpl();
  }

 private:
  using Strong = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> weak_{Strong()};
};

// A number that changes when a tensor's values do.
at::Tensor checksum_of(const at::Tensor& tensor);

// Whether one optimizer's gradients are cleared between its steps, and whether its steps change anything.
class OptimizerLog {
 public:
  OptimizerLog() = default;
  explicit OptimizerLog(const std::vector<at::Tensor>& parameters);

  void before_backward();
  void before_step(const std::vector<at::Tensor>& parameters, const Site& site, int64_t optimizer, bool may_skip);

  [[nodiscard]] bool is_for(const std::vector<at::Tensor>& parameters) const;
  [[nodiscard]] bool is_gone() const;
  [[nodiscard]] bool has_parameter(int64_t elements, int64_t version) const;
  [[nodiscard]] const std::optional<Diagnosis>& stalled() const { return stalled_; }
  [[nodiscard]] int64_t steps() const { return steps_; }
  [[nodiscard]] const Site& site() const { return site_; }

 private:
  void check_cleared(const std::vector<at::Tensor>& parameters);
  void check_progress(const std::vector<at::Tensor>& parameters, int64_t optimizer);

  std::vector<WeakTensor> parameters_;
  std::vector<at::Tensor> checksums_;  // empty once a parameter has changed
  std::optional<Diagnosis> stalled_;
  int64_t steps_ = 0;
  Site site_;
  std::thread::id thread_;  // any other would read the gradients while this one writes them
  // One parameter stands for all, with the gradient that it had at the last step.
  WeakTensor witness_, gradient_;
  int64_t passes_on_old_gradient_ = 0;  // since the last step; negative once it was cleared
  int64_t uncleared_steps_ = 0;
};

}  // namespace candor::guard
