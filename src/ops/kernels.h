#pragma once

#include <map>
#include <optional>
#include <string>

#include "diag/finding.h"
#include "ops/kernel.h"
#include "ops/verify.h"

namespace candor::ops {

// Where routes are tried, and where their verdicts outlive the process, by Call::key().
class VerdictStore {
 public:
  virtual ~VerdictStore() = default;
  [[nodiscard]] virtual std::optional<Verdict> find(const std::string& key) const = 0;
  virtual void keep(const std::string& key, const Verdict& verdict) = 0;
  // Whether try_route() works in another process. That finds a Kernel by its address, so each is a constant at
  // namespace scope.
  [[nodiscard]] virtual bool tries_apart() const { return false; }
  virtual std::string try_route(const Call& call, Route route) { return fault_of(call, route); }
};

Finding wrong_kernel(const Call& call, const std::string& layer, const Verdict& verdict);
// One broken kernel shows at several shapes and in several layers. This is the same for all of them.
std::string kind_of_fault(const Call& call, const Verdict& verdict);

// Runs every kernel by a route that was verified at exactly its shapes. One thread at a time.
//
// A new call is verified before it runs. But inside a training step and in this process, that would add to the step's
// peak memory, so there it is put off: the step's results count only after verify_pending().
class Kernels {
 public:
  Kernels(VerdictStore& store, Findings& findings, bool has_native_bf16)
      : store_(store), findings_(findings), has_native_bf16_(has_native_bf16) {}

  Tensor run(const Kernel& kernel, Shape settings, const Tensors& operands, const std::string& layer);

  // False if a route that ran unverified was wrong, so that its work must be done again.
  // Throws Fault: kernel-wrong.
  [[nodiscard]] bool verify_pending();
  // After libtorch has thrown in a step: whether that was a route that ran unverified, and another will now be taken.
  [[nodiscard]] bool has_detour_for_failure();

  // For work at shapes that the run won't meet, whose results are thrown away: its calls are not counted or reported.
  void set_probing(bool is_probing) { is_probing_ = is_probing; }
  [[nodiscard]] double seconds_verifying() const { return seconds_verifying_; }
  [[nodiscard]] int64_t verified_count() const { return static_cast<int64_t>(routes_.size()); }

 private:
  struct Use {
    Call call;
    std::string layer;
  };

  Route settle(const Use& use);
  bool are_first_routes_right(const std::vector<Use>& uses);

  VerdictStore& store_;
  Findings& findings_;
  bool has_native_bf16_;
  bool is_probing_ = false;
  double seconds_verifying_ = 0;
  std::map<std::string, Route> routes_;
  std::vector<Use> pending_;
  std::vector<Use> probed_;  // verified only if one fails
};

}  // namespace candor::ops
