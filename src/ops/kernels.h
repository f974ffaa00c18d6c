#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "diag/finding.h"
#include "ops/kernel.h"
#include "ops/verify.h"

namespace candor::ops {

// Runs the verification of routes, and caches the verdicts between runs under Call::key().
class VerdictStore {
 public:
  virtual ~VerdictStore() = default;
  [[nodiscard]] virtual std::optional<Verdict> find(const std::string& key) const = 0;
  virtual void keep(const std::string& key, const Verdict& verdict) = 0;
  // Whether try_route() runs in another process. That process finds a Kernel by its address, so each Kernel must be a
  // constant at namespace scope.
  [[nodiscard]] virtual bool tries_in_side_process() const { return false; }
  virtual std::string try_route(const Call& call, Route route) { return fault_of(call, route); }
};

Finding wrong_kernel(const Call& call, const std::string& layer, const Verdict& verdict);
// Returns the key that groups a broken kernel's findings. It is the same for all shapes and layers.
std::string kind_of_fault(const Call& call, const Verdict& verdict);

// Runs each kernel by a route that was verified at exactly the same shapes. It is not thread-safe.
//
// A new call is normally verified before it runs. Inside a training step, verifying in this process would raise the
// peak memory, so it is deferred: the step's results are valid only after verify_pending().
class Kernels {
 public:
  Kernels(VerdictStore& store, Findings& findings, bool has_native_bf16)
      : store_(store), findings_(findings), has_native_bf16_(has_native_bf16) {}

  Tensor run(const Kernel& kernel, Shape settings, const Tensors& operands, const std::string& layer);
  // Verifies a call without running it, for kernels whose number of rows changes at every step. Throws Fault.
  Route verified_route(Call call, const std::string& layer) { return settle({std::move(call), layer}); }

  // Verifies the deferred calls. Returns false if one ran by a wrong route, in which case the step must be repeated.
  // Throws Fault (kernel-wrong) if no route is right.
  [[nodiscard]] bool verify_pending();
  // Call this after libtorch throws in a step. Returns whether an unverified route was wrong and has been replaced.
  [[nodiscard]] bool has_fallback_route();

  // Probing is throwaway work at shapes that the run won't use. Its calls are not counted or reported.
  void set_probing(bool is_probing) { is_probing_ = is_probing; }
  // In training, these layers use libtorch's kernel in place of one of candor's that is raced.
  void use_library_for(std::set<std::string> layers) { unused_library_layers_ = library_layers_ = std::move(layers); }
  [[nodiscard]] const std::set<std::string>& unused_library_layers() const { return unused_library_layers_; }
  // Returns each layer's first call in training that ran on such a kernel of candor's.
  [[nodiscard]] const std::map<std::string, Call>& raced_calls() const { return raced_calls_; }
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
  std::set<std::string> library_layers_;
  std::set<std::string> unused_library_layers_;
  std::map<std::string, Call> raced_calls_;
  std::vector<Use> pending_;
  std::vector<Use> probed_;  // verified only if one fails
};

}  // namespace candor::ops
