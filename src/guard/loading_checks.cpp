#include "guard/loading_checks.h"

#include <fmt/format.h>

#include "diag/phrases.h"
#include "guard/state.h"

namespace candor::guard {
namespace {

// Finds a prefix that turns a key in `shorter` into a key in `longer`.
std::optional<std::string> extra_prefix(const Strings& longer, const Strings& shorter) {
  for (const std::string& key : longer) {
    for (size_t dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1)) {
      if (std::ranges::find(shorter, key.substr(dot + 1)) != shorter.end()) return key.substr(0, dot + 1);
    }
  }
  return std::nullopt;
}

// Programs often average weights in place in the model's own state_dict(), and then load it. That is not a fault.
bool was_edited(const at::Tensor& tensor) {
  const Record* writer = tape().last_writer(tensor);
  while (writer != nullptr && writer->is({"copy"}) && writer->inputs.back().key() == writer->inputs[0].key()) {
    writer = tape().find(writer->inputs[0].writer);  // That copy was load_state_dict() itself.
  }
  return tensor.is_floating_point() && writer != nullptr && !writer->is({"uniform", "normal", "fill", "zero"});
}

}  // namespace

std::optional<Diagnosis> check_checkpoint(const Checkpoint& checkpoint, const CallSite& site) {
  const auto& [missing, unexpected, loaded, own] = checkpoint;
  const bool is_models_own = !own.empty() && std::ranges::none_of(own, was_edited);
  // Libraries load a checkpoint shard by shard, and some of those loads are empty.
  const bool is_empty = loaded == 0 && unexpected.empty() && !missing.empty();
  if ((is_empty || is_models_own) && site.library.file == nullptr) {
    return Diagnosis{
        .finding = {.code = Code::WeightsMismatch,
                    .message = is_empty ? "load_state_dict() is given no keys, so nothing is loaded"
                                        : "load_state_dict() is given the model's own tensors, so nothing changes",
                    .fix = is_empty ? "check the filter on the checkpoint's keys: they may have a prefix"
                                    : "if a checkpoint's keys were filtered, check them for a prefix; to keep the best "
                                      "weights, deepcopy the state_dict()"},
        .site = site};
  }
  if (missing.empty() || unexpected.empty() || std::ssize(missing) <= loaded || std::ssize(unexpected) <= loaded) {
    return std::nullopt;
  }
  Finding finding{
      .code = Code::WeightsMismatch,
      .message = fmt::format("{} of the checkpoint's {} fit the model, so {} keep their initial values",
                             loaded == 0 ? "none" : fmt::format("only {}", loaded),
                             counted(loaded + std::ssize(unexpected), "key"), counted(std::ssize(missing), "tensor")),
      .related = {{.note = "the checkpoint has " + quoted_list(unexpected, 3)},
                  {.note = "the model wants " + quoted_list(missing, 3)}}};
  if (const auto prefix = extra_prefix(unexpected, missing)) {
    finding.cause = fmt::format("the checkpoint's keys start with '{}', and the model's do not", *prefix);
    finding.fix = fmt::format("load {{key.removeprefix('{}'): value for key, value in state.items()}}", *prefix);
  } else if (const auto wrapper = extra_prefix(missing, unexpected)) {
    finding.cause = fmt::format("the model's keys start with '{}', and the checkpoint's do not", *wrapper);
    finding.fix = fmt::format("load it into the model's '{}'", wrapper->substr(0, wrapper->size() - 1));
  } else if (loaded == 0) {
    finding.fix = "pass the entry that holds the weights, if the file has one; else rename the keys";
  } else {
    return std::nullopt;
  }
  return Diagnosis{.finding = std::move(finding), .site = site};
}

Diagnosis explain_load_error(const std::string& summary, const CallSite& site) {
  return {.finding = {.code = Code::WeightsMismatch,
                      .message = summary,
                      .fix = "build the model as it was when saved, or leave those keys out and pass strict=False"},
          .site = site};
}

std::optional<Diagnosis> check_collation(const Strings& shapes, int64_t batch, const CallSite& site) {
  if (shapes.empty()) return std::nullopt;
  const std::string& usual = *std::ranges::max_element(
      shapes, {}, [&](const std::string& shape) { return std::ranges::count(shapes, shape); });
  std::vector<int64_t> odd;
  for (int64_t i = 0; i < std::ssize(shapes); ++i) {
    if (shapes[i] != usual) odd.push_back(i);
  }
  if (odd.empty()) return std::nullopt;
  const bool has_majority = 2 * odd.size() < shapes.size();
  return Diagnosis{
      .finding = {.code = Code::SampleMismatch,
                  .message = fmt::format("a sample is ({}), but {} of its batch is ({}), so they cannot be stacked",
                                         shapes[odd[0]], has_majority ? "most" : "another", usual),
                  .fix = has_majority ? "convert it to the others' form in __getitem__"
                                      : "resize or pad the samples, in __getitem__ or in a collate_fn"},
      .site = site,
      .traces = trace_positions(batch, std::span(odd).first(has_majority ? odd.size() : 1))};
}

SampleTraces trace_positions(int64_t batch, std::span<const int64_t> positions) {
  SampleTraces found;
  for (const int64_t position : positions)
    found.push_back({{.batch = batch, .leaf = Trace::kWholeSample, .region = {{position}, {position}}}});
  return found;
}

}  // namespace candor::guard
