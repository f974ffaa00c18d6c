#pragma once

#include <map>

#include "ops/kernels.h"

namespace candor {

// Kernels whose verdicts are kept in memory.
class TestKernels final : public ops::VerdictStore {
 public:
  explicit TestKernels(bool has_native_bf16 = true) : kernels(*this, findings, has_native_bf16) {}

  [[nodiscard]] std::optional<ops::Verdict> find(const std::string& key) const override {
    return verdicts.contains(key) ? std::optional(verdicts.at(key)) : std::nullopt;
  }
  void keep(const std::string& key, const ops::Verdict& verdict) override { verdicts[key] = verdict; }

  std::map<std::string, ops::Verdict> verdicts;
  Findings findings;
  ops::Kernels kernels;
};

}  // namespace candor
