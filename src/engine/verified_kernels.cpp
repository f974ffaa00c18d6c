#include "engine/verified_kernels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <set>

#include "engine/host.h"
#include "formats/json.h"

namespace candor {
namespace {

std::string scope_of(const Machine& machine) {
  std::set<std::string_view> steering;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    for (const char* prefix : {"ONEDNN_", "DNNL_", "MKL", "ATEN_", "TORCH_", "CUDNN_", "CUBLAS", "NVIDIA_TF32"}) {
      if (std::string_view(*entry).starts_with(prefix)) steering.insert(*entry);
    }
  }
  return fmt::format("{} {} {} {}", host::code_digest(), machine.hardware, machine.threads, fmt::join(steering, " "));
}

}  // namespace

VerifiedKernels::VerifiedKernels(const Machine& machine, Findings& findings)
    : machine_(machine), cache_("kernels", scope_of(machine)), kernels_(*this, findings, machine.has_native_bf16) {}

std::optional<ops::Verdict> VerifiedKernels::find(const std::string& key) const {
  const auto stored = cache_.find(key);
  if (!stored) return std::nullopt;
  return ops::Verdict{stored->at("route").get<ops::Route>(), stored->at("fault")};
}

void VerifiedKernels::keep(const std::string& key, const ops::Verdict& verdict) {
  cache_.keep(key, {{"route", verdict.route.value()}, {"fault", verdict.fault}});
}

}  // namespace candor
