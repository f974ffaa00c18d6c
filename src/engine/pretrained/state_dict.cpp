#include "engine/pretrained/state_dict.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/scalar_tensor.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <regex>
#include <set>

#include "diag/phrases.h"
#include "rules/finite.h"

namespace candor {
namespace {

constexpr std::string_view kCounter = ".num_batches_tracked";

// Returns the prefix of the dictionary that holds the model: "state_dict/", or else the one with the most weights.
std::string model_prefix(const nn::NamedTensors& tensors) {
  std::map<std::string, int64_t> counts = {{"", 0}};
  for (const auto& [name, value] : tensors) {
    if (name.ends_with("weight")) ++counts[name.substr(0, name.rfind('/') + 1)];
  }
  if (counts.contains("state_dict/")) return "state_dict/";
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

// Whether the prefix names an EMA or teacher copy, as kept by weight averaging and self-supervised methods.
bool names_moving_average(const std::string& prefix) {
  static const std::regex word("(^|[./_])(ema|swa|teacher|momentum|encoder_k|target)($|[./_])", std::regex::icase);
  return std::regex_search(prefix, word);
}

// Returns the prefixes that come before a landmark in the tensors' names, in file order. A prefix ends in a dot.
std::vector<std::string> prefixes_before(const nn::NamedTensors& tensors,
                                         std::initializer_list<std::string_view> landmarks) {
  std::vector<std::string> prefixes;
  for (const auto& [name, value] : tensors) {
    for (const std::string_view landmark : landmarks) {
      const size_t at = ("." + name).find("." + std::string(landmark));
      if (at != std::string::npos && std::ranges::count(prefixes, name.substr(0, at)) == 0)
        prefixes.push_back(name.substr(0, at));
    }
  }
  return prefixes;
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

StateDict model_in(const nn::NamedTensors& file, std::initializer_list<std::string_view> landmarks,
                   const Origin& origin, Findings& findings) {
  StateDict state = state_dict_in(file);
  const std::string dictionary = model_prefix(file);
  std::vector<std::string> prefixes = prefixes_before(state.tensors, landmarks);
  std::ranges::stable_sort(
      prefixes, {}, [](const std::string& each) { return std::pair(!each.empty(), names_moving_average(each)); });
  const std::string prefix = prefixes.empty() ? "" : prefixes.front();
  std::set<std::string> others(prefixes.begin(), prefixes.end());
  others.erase(prefix);
  for (const auto& [name, value] : file) {
    if (name.ends_with("weight") && name.substr(0, name.rfind('/') + 1) != dictionary)
      others.insert(name.substr(0, name.rfind('/') + 1));
  }
  const auto is_elsewhere = [&](const nn::NamedTensor& tensor) {
    return !tensor.name.starts_with(prefix) || std::ranges::any_of(prefixes, [&](const std::string& other) {
      return other.size() > prefix.size() && tensor.name.starts_with(other);
    });
  };
  const size_t left_out = std::erase_if(state.tensors, is_elsewhere);
  for (nn::NamedTensor& tensor : state.tensors) tensor.name.erase(0, prefix.size());

  const std::string source = dictionary + prefix;
  if (prefix.empty() && others.empty() && !names_moving_average(source)) return state;
  const std::vector<std::string> rest(others.begin(), others.end());
  findings.add(
      {.code = Code::WeightsAdapted,
       .where = origin,
       .message = fmt::format("the model is taken from the tensors {}{}",
                              source.empty() ? "with no prefix" : "under '" + source + "'",
                              names_moving_average(source) ? ", which are a moving average (EMA) of its weights" : ""),
       .cause = !rest.empty()  ? fmt::format("the file also holds {}", quoted_list(rest))
                : left_out > 0 ? fmt::format("the file's other {} not used",
                                             left_out == 1 ? "tensor is" : std::to_string(left_out) + " tensors are")
                               : "",
       .fix = rest.empty() ? "" : "to take another, save it as a file of its own"});
  return state;
}

// A filter w on inputs of deviation s and correlation R gives outputs of variance s^2 w'Rw, which batch norm records.
std::optional<double> input_spread(const Tensor& filters, const Tensor& variance) {
  constexpr double kCorrelation = 0.92;  // between neighbouring pixels, frames or channels of natural images
  if (!filters.defined() || !variance.defined() || variance.sizes() != at::IntArrayRef{filters.size(0)} ||
      variance.eq(1).all().item<bool>())
    return std::nullopt;
  Tensor blurred = filters.to(at::kDouble);
  for (int64_t axis = 1; axis < filters.dim(); ++axis) {
    const Tensor steps = at::arange(filters.size(axis), at::kDouble);
    const Tensor correlation = at::pow(kCorrelation, (steps - steps.unsqueeze(1)).abs());
    blurred = blurred.movedim(axis, -1).matmul(correlation).movedim(-1, axis);
  }
  const Tensor expected = (blurred * filters).flatten(1).sum(1);
  const Tensor is_alive = expected.gt(expected.max() * 1e-4);  // weight decay leaves dead filters, whose ratio is noise
  const double spread = std::sqrt((variance / expected).masked_select(is_alive).median().item<double>());
  return std::isfinite(spread) && spread > 0 ? std::optional(spread) : std::nullopt;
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
