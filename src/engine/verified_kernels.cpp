#include "engine/verified_kernels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <set>

#include "engine/host.h"
#include "engine/kernel_trial.h"
#include "engine/side_process.h"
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

// A second process would take a GPU's memory for its own context, and some GPUs admit only one.
bool VerifiedKernels::tries_apart() const { return machine_.device.is_cpu() && side_process::is_available(); }

std::string VerifiedKernels::try_route(const ops::Call& call, ops::Route route) {
  return tries_apart() ? fault_in_side_process(call, route, machine_) : ops::fault_of(call, route);
}

}  // namespace candor
