#include "engine/foreign_weights.h"

#include <fmt/format.h>

#include "diag/phrases.h"
#include "engine/checkpoint.h"
#include "engine/export_description.h"
#include "engine/run_folder.h"
#include "engine/tensor_file.h"

namespace candor {
namespace {

ForeignWeights from_checkpoint(const Path& path) {
  Checkpoint checkpoint = read_checkpoint(path);
  return {.tensors = std::move(checkpoint.weights),
          .numbers = {{"epoch", checkpoint.header.position.epoch}},
          .spec = std::move(checkpoint.header.spec)};
}

}  // namespace

int64_t ForeignWeights::epochs() const {
  const auto epoch = numbers.find("epoch");
  return epoch != numbers.end() && epoch->second >= 1 && epoch->second < 1e9 ? static_cast<int64_t>(epoch->second) : 0;
}

Origin weights_origin(const Config& config, std::string_view option) {
  return {.file = config.text(option), .flag = config.origin(option).flag};
}

ForeignWeights read_foreign_weights(const Config& config, std::string_view option) {
  const Path path = config.text(option);
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return from_checkpoint(RunPaths{path}.model());
  auto [file, local_path] = read_named_weights(config, option);
  if (file.texts.contains("checkpoint") && file.texts.contains("checksum")) return from_checkpoint(local_path);

  ForeignWeights foreign{.texts = std::move(file.texts), .numbers = std::move(file.numbers), .file = local_path};
  for (const weights::StoredTensor& stored : file.tensors)
    foreign.tensors.push_back({stored.name, tensor_from(stored)});
  const Json description = Json::parse(foreign.texts[kDescriptionKey], nullptr, false);
  if (description.is_object() && description.value("format", Json()).is_number_integer()) {
    require_known_format(path, description.at("format"), kExportFormat);
    foreign.spec = description.value("spec", Json());
  }
  return foreign;
}

std::string contents_text(const nn::NamedTensors& tensors) {
  std::vector<std::string> names;
  for (const nn::NamedTensor& tensor : tensors) names.push_back(tensor.name);
  return fmt::format("it holds {}{}", counted(std::ssize(names), "tensor"),
                     names.empty() ? "" : ": " + quoted_list(names, 3));
}

void require_agreement(bool agrees, const Config& config, std::string_view option, const std::string& fact,
                       const Origin& weights, Findings& findings) {
  if (agrees || !config.typed(option)) return;
  findings.add({.code = Code::FlagConflict,
                .where = config.origin(option),
                .message = fmt::format("{} does not match the weights, which {}", config.as_typed(option), fact),
                .fix = "leave it out: it is read from the weights",
                .related = {{weights, "holds the weights"}}});
}

void require_agreement(const Config& config, std::string_view option, int64_t actual, const Origin& weights,
                       Findings& findings) {
  require_agreement(config.typed(option) && config.integer(option) == actual, config, option,
                    fmt::format("have {}", actual), weights, findings);
}

void report_disagreement(const Config& config, std::span<const std::string_view> options, std::string cause,
                         const Origin& weights, Findings& findings) {
  if (options.empty()) return;
  std::string flags;
  for (const std::string_view option : options) flags += config.as_typed(option) + " ";
  findings.add({.code = Code::FlagConflict,
                .where = config.origin(options.front()),
                .message = flags + "does not match the weights",
                .cause = std::move(cause),
                .fix = "leave that out: what the weights tell need not be typed",
                .related = {{weights, "holds the weights"}}});
}

}  // namespace candor
