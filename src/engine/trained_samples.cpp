#include "engine/trained_samples.h"

#include <fmt/format.h>

#include <fstream>

namespace candor {
namespace {

constexpr int64_t kSamplesFormat = 1;

}  // namespace

void write_trained_samples(const RunPaths& run, std::span<const std::string> contents) {
  AtomicFile file(run.samples());  // piece by piece, since there may be millions
  file.write(fmt::format(R"({{"format":{},"training":[)", kSamplesFormat));
  for (size_t i = 0; i < contents.size(); ++i) file.write((i == 0 ? "" : ",") + json_text(contents[i]));
  file.write("]}\n");
  file.commit();
}

std::set<std::string> read_trained_samples(const RunPaths& run) {
  const Json stored = Json::parse(std::ifstream(run.samples()), nullptr, false);
  if (!stored.is_object() || !stored.value("format", Json()).is_number_integer()) return {};
  require_known_format(run.samples(), stored.at("format"), kSamplesFormat);
  std::set<std::string> trained;
  for (const Json& content : stored.value("training", Json::array())) {
    if (content.is_string()) trained.insert(content.get<std::string>());
  }
  return trained;
}

void report_trained_samples(const RunPaths& run, std::span<const Sourced<std::string>> scored, Findings& findings) {
  const std::set<std::string> trained = read_trained_samples(run);
  for (const auto& [content, origin] : scored) {
    if (!trained.contains(content)) continue;
    findings.add_grouped("trained", {.code = Code::SplitLeak,
                                     .where = origin,
                                     .message = fmt::format("'{}' is scored, but the run trained on it", origin.sample),
                                     .fix = "score samples that it has not seen, or the score will flatter the model"});
  }
}

}  // namespace candor
