#pragma once

#include "engine/machine.h"
#include "formats/line_cache.h"
#include "nn/step_context.h"
#include "ops/kernels.h"

namespace candor {

constexpr const char* kHangs = "it hangs";

// Runs ops::fault_of() in the side process, so that a kernel that crashes or hangs is reported like any other wrong
// kernel, and a buffer overrun does no harm. Throws std::bad_alloc, or Fault: interrupted.
std::string fault_in_side_process(const ops::Call& call, ops::Route route, const Machine& machine);

// This machine's kernels, with the results of their verification. A result stays cached until the hardware, the code,
// the number of threads or the math libraries' environment variables change.
class VerifiedKernels final : private ops::VerdictStore {
 public:
  VerifiedKernels(const Machine& machine, Findings& findings);

  [[nodiscard]] ops::Kernels& kernels() { return kernels_; }
  // Returns a context that is set up for inference.
  [[nodiscard]] nn::StepContext context() { return {kernels_, machine_.device, machine_.precision}; }

  // Whether libtorch's kernel is right, and clearly faster than candor's on this machine. The answer is cached. After
  // the last such question, call side_process::discard().
  [[nodiscard]] bool is_faster_in_libtorch(const ops::Call& call);

 private:
  [[nodiscard]] std::optional<ops::Verdict> find(const std::string& key) const override;
  void keep(const std::string& key, const ops::Verdict& verdict) override;
  [[nodiscard]] bool tries_in_side_process() const override;
  std::string try_route(const ops::Call& call, ops::Route route) override;

  const Machine& machine_;
  LineCache cache_;
  ops::Kernels kernels_;
};

}  // namespace candor
