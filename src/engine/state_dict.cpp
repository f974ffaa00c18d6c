#include "engine/state_dict.h"

#include <ATen/ops/scalar_tensor.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diag/phrases.h"
#include "rules/finite.h"

namespace candor {
namespace {

constexpr std::string_view kCounter = ".num_batches_tracked";

// Which dictionary of the file is the model: "state_dict/", or else the one with the most weights.
std::string model_prefix(const nn::NamedTensors& tensors) {
  std::map<std::string, int64_t> counts = {{"", 0}};
  for (const auto& [name, value] : tensors) {
    if (name.ends_with("weight")) ++counts[name.substr(0, name.rfind('/') + 1)];
  }
  if (counts.contains("state_dict/")) return "state_dict/";
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

Finding mismatch(const Origin& origin, std::string message) {
  return {.code = Code::WeightsMismatch,
          .where = origin,
          .message = std::move(message),
          .fix = "give the weights of a whole model of one of this recipe's families"};
}

}  // namespace

StateDict state_dict_in(const nn::NamedTensors& file) {
  const std::string prefix = model_prefix(file);
  StateDict state;
  for (const auto& [stored, value] : file) {
    if (!stored.starts_with(prefix) || stored.find('/', prefix.size()) != std::string::npos) continue;
    std::string name = stored.substr(prefix.size());
    while (name.starts_with("module.") || name.starts_with("_orig_mod.")) name.erase(0, name.find('.') + 1);
    state.had_counters = state.had_counters || name.ends_with(kCounter);
    if (!name.ends_with(kCounter)) state.tensors.push_back({name, value});
  }
  return state;
}

nn::NamedTensors fit_tensors(const nn::NamedTensors& tensors, const nn::Parameters& parameters,
                             const std::function<bool(const std::string&)>& skipped, const Origin& origin,
                             Findings& findings) {
  const auto& all = parameters.all();
  nn::NamedTensors fitted;
  std::vector<std::string> missing;
  std::vector<std::string> misshapen;
  std::vector<std::string> not_finite;
  for (const nn::Parameter& parameter : all) {
    if (skipped(parameter.name)) continue;
    const Tensor value = nn::find_tensor(tensors, parameter.name);
    if (!value.defined()) {
      missing.push_back(parameter.name);
    } else if (value.sizes() != at::IntArrayRef(parameter.shape)) {
      misshapen.push_back(
          fmt::format("{} is {}, not {}", parameter.name, shape_text(value.sizes()), shape_text(parameter.shape)));
    } else if (rules::find_non_finite(value)) {
      not_finite.push_back(parameter.name);
    } else {
      fitted.push_back({parameter.name, value});
    }
  }
  std::vector<std::string> unused;
  for (const auto& [name, value] : tensors) {
    if (!skipped(name) && std::ranges::find(all, name, &nn::Parameter::name) == all.end()) unused.push_back(name);
  }

  if (!missing.empty()) findings.add(mismatch(origin, fmt::format("the weights lack {}", quoted_list(missing))));
  if (!misshapen.empty())
    findings.add(mismatch(origin, fmt::format("the weights have other shapes: {}", quoted_list(misshapen, 3))));
  if (!unused.empty() && missing.empty()) {
    Finding finding = mismatch(origin, fmt::format("the model has no place for {}", quoted_list(unused)));
    finding.severity = Severity::Warning;
    findings.add(finding);
  }
  if (!not_finite.empty()) {
    Origin where = origin;
    where.layer = not_finite.front();
    findings.add({.code = Code::WeightsNonFinite,
                  .where = where,
                  .message = fmt::format("the weights hold NaN or Inf, in {}", quoted_list(not_finite)),
                  .fix = "take an earlier checkpoint of the run that wrote them"});
  }
  return fitted;
}

void add_norm_counters(nn::NamedTensors& tensors) {
  constexpr std::string_view kLastOfNorm = ".running_var";
  for (auto tensor = tensors.begin(); tensor != tensors.end(); ++tensor) {
    if (!tensor->name.ends_with(kLastOfNorm)) continue;
    const std::string norm = tensor->name.substr(0, tensor->name.size() - kLastOfNorm.size());
    tensor = tensors.insert(tensor + 1, {norm + std::string(kCounter), at::scalar_tensor(0, at::kLong)});
  }
}

}  // namespace candor
