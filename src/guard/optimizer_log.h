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

// Follows one parameter's gradient from step to step.
class GradientWitness {
 public:
  explicit GradientWitness(const at::Tensor& parameter) : parameter_(parameter) {}

  void before_backward();
  // The steps in a row, with this one, whose gradient was added to that of the step before.
  int64_t before_step();
  [[nodiscard]] at::Tensor parameter() const { return parameter_.lock(); }

 private:
  [[nodiscard]] bool is_last_steps(const at::Tensor& gradient) const;

  WeakTensor parameter_, gradient_;
  const c10::StorageImpl* memory_ = nullptr;
  RecordId last_step_ = 0;
  int64_t passes_on_old_gradient_ = 0;  // since the last step; negative once it was cleared
  int64_t uncleared_steps_ = 0;
};

inline constexpr int64_t kUnclearedSteps = 3;
// `parameter` is given if others' gradients are cleared.
void warn_of_uncleared(const Site& site, const std::string& fix, const at::Tensor& parameter = {});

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
  std::vector<GradientWitness> witnesses_;  // a few parameters stand for all
  std::thread::id thread_;                  // any other would read the gradients while this one writes them
};

}  // namespace candor::guard
