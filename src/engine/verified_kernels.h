#pragma once

#include "engine/line_cache.h"
#include "engine/machine.h"
#include "nn/step_context.h"
#include "ops/kernels.h"

namespace candor {

// This machine's kernels, with their verdicts cached for as long as the hardware, the code, the number of threads and
// the variables that steer the libraries stay the same.
class VerifiedKernels final : private ops::VerdictStore {
 public:
  VerifiedKernels(const Machine& machine, Findings& findings);

  [[nodiscard]] ops::Kernels& kernels() { return kernels_; }
  // For inference, unless the caller changes it.
  [[nodiscard]] nn::StepContext context() { return {kernels_, machine_.device, machine_.precision}; }

 private:
  [[nodiscard]] std::optional<ops::Verdict> find(const std::string& key) const override;
  void keep(const std::string& key, const ops::Verdict& verdict) override;
  [[nodiscard]] bool tries_apart() const override;
  std::string try_route(const ops::Call& call, ops::Route route) override;

  const Machine& machine_;
  LineCache cache_;
  ops::Kernels kernels_;
};

}  // namespace candor
