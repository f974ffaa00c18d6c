#pragma once

#include <map>
#include <optional>
#include <string>

#include "diag/finding.h"
#include "ops/kernel.h"
#include "ops/verify.h"

namespace candor::ops {

// Verdicts that outlive the process, by Call::key().
class VerdictStore {
 public:
  virtual ~VerdictStore() = default;
  [[nodiscard]] virtual std::optional<Verdict> find(const std::string& key) const = 0;
  virtual void keep(const std::string& key, const Verdict& verdict) = 0;
};

// Runs every kernel by a route that was verified at exactly its shapes. One thread at a time.
//
// A new call is verified at once when gradients are off. Inside a training step that would add to the step's peak
// memory, so it is put off: the step's results count only after verify_pending().
class Kernels {
 public:
  Kernels(VerdictStore& store, Findings& findings, bool has_native_bf16)
      : store_(store), findings_(findings), has_native_bf16_(has_native_bf16) {}

  Tensor run(const Kernel& kernel, Shape settings, const Tensors& operands, const std::string& layer);

  // False if a route that ran unverified was wrong, so that its work must be done again.
  // Throws Fault: kernel-wrong.
  [[nodiscard]] bool verify_pending();
  // For work whose results are thrown away.
  void forget_pending() { pending_.clear(); }
  [[nodiscard]] int64_t verified_count() const { return static_cast<int64_t>(routes_.size()); }

 private:
  struct Use {
    Call call;
    std::string layer;
  };

  [[nodiscard]] Route first_route(const Call& call) const;
  Route settle(const Use& use);

  VerdictStore& store_;
  Findings& findings_;
  bool has_native_bf16_;
  std::map<std::string, Route> routes_;
  std::vector<Use> pending_;
};

}  // namespace candor::ops
