#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <sstream>

#include "data/readers/boxes/yaml.h"
#include "diag/phrases.h"
#include "formats/limits.h"
#include "formats/unicode.h"
#include "recipes/detect/flags.h"
#include "recipes/detect/old_tool.h"

namespace candor::detect {
namespace {

using Keys = std::map<std::string, Sourced<std::string>>;

// Maps each key to its option, or to null if it has no effect here.
const std::map<std::string, const OptionInfo*>& meanings() {
  // clang-format off
  static const std::map<std::string, const OptionInfo*> table = {
      {"TRAIN.SCALES", &opt::kTrainScales}, {"TEST.SCALES", &opt::kScale}, {"TRAIN.MAX_SIZE", &opt::kMaxSize},
      {"TEST.MAX_SIZE", &opt::kMaxSize}, {"TRAIN.IMS_PER_BATCH", &opt::kBatchSize},
      {"TRAIN.BATCH_SIZE", &opt::kRegions}, {"TRAIN.FG_FRACTION", &opt::kFgFraction},
      {"TRAIN.FG_THRESH", &opt::kFgOverlap}, {"TRAIN.BG_THRESH_HI", &opt::kBgOverlap},
      {"TRAIN.BG_THRESH_LO", &opt::kBgLeastOverlap}, {"TRAIN.USE_FLIPPED", &opt::kNoFlip},
      {"TRAIN.AGNOSTIC", &opt::kClassAware}, {"TEST.AGNOSTIC", &opt::kClassAware},
      {"TRAIN.SNAPSHOT_ITERS", &opt::kSaveEvery}, {"TRAIN.RPN_POSITIVE_OVERLAP", &opt::kRpnFgOverlap},
      {"TRAIN.RPN_NEGATIVE_OVERLAP", &opt::kRpnBgOverlap}, {"TRAIN.RPN_FG_FRACTION", &opt::kRpnFgFraction},
      {"TRAIN.RPN_BATCHSIZE", &opt::kRpnAnchors}, {"TRAIN.RPN_NORMALIZE_TARGETS", &opt::kScaleRpnTargets},
      {"TRAIN.RPN_NMS_THRESH", &opt::kRpnNms}, {"TRAIN.RPN_PRE_NMS_TOP_N", &opt::kRpnCandidates},
      {"TRAIN.RPN_POST_NMS_TOP_N", &opt::kRpnProposals}, {"TRAIN.RPN_MIN_SIZE", &opt::kMinSize},
      {"TEST.RPN_NMS_THRESH", &opt::kTestRpnNms}, {"TEST.RPN_PRE_NMS_TOP_N", &opt::kTestRpnCandidates},
      {"TEST.RPN_POST_NMS_TOP_N", &opt::kTestRpnProposals}, {"TEST.RPN_MIN_SIZE", &opt::kTestMinSize},
      {"TEST.NMS", &opt::kNms}, {"RNG_SEED", &opt::kSeed}, {"TRAIN.HAS_RPN", &opt::kPart}, {"TEST.HAS_RPN", nullptr},
      {"TRAIN.PROPOSAL_METHOD", nullptr}, {"TEST.PROPOSAL_METHOD", nullptr}, {"EXP_DIR", nullptr},
      {"TRAIN.SNAPSHOT_INFIX", nullptr}, {"TRAIN.BBOX_NORMALIZE_TARGETS_PRECOMPUTED", nullptr},
      {"TRAIN.ASPECT_GROUPING", nullptr}, {"TRAIN.USE_PREFETCH", nullptr}, {"USE_GPU_NMS", nullptr},
      {"GPU_ID", nullptr}, {"MATLAB", nullptr}, {"ROOT_DIR", nullptr}, {"DATA_DIR", nullptr}, {"MODELS_DIR", nullptr},
      {"DEDUP_BOXES", nullptr}};
  // clang-format on
  return table;
}

// Aliases let a small file repeat its parts without end, so `bytes` counts all that has been taken from it.
void add_keys(const YAML::Node& map, const std::string& prefix, const std::string& file, Keys& keys, size_t& bytes) {
  const auto counted_text = [&](std::string text) {
    bytes += text.size() + 1;
    if (bytes <= kMostSettingsBytes) return text;
    throw too_many_aliases(file);
  };
  for (const auto& entry : map) {
    const std::string key = counted_text(prefix + entry.first.Scalar());
    const YAML::Node value = entry.second;
    if (value.IsMap() && prefix.empty()) {
      add_keys(value, key + ".", file, keys, bytes);
      continue;
    }
    std::string text = counted_text(value.Scalar());
    for (size_t i = 0; value.IsSequence() && i < value.size(); ++i) text += counted_text(value[i].Scalar()) + " ";
    keys[key] = {text, yaml_origin(file, entry.first)};
    keys[key].origin.flag = key;
  }
}

void add_file(const std::string& file, Keys& keys) {
  size_t bytes = 0;
  add_keys(read_yaml_map(file, "write KEY: VALUE lines, indented with spaces under TRAIN: and TEST:"), "", file, keys,
           bytes);
}

void add_pairs(const std::string& text, Keys& keys) {
  std::istringstream words(text);
  for (std::string key, value; words >> key;) {
    if (!(words >> value)) {
      throw Fault({.code = Code::Usage,
                   .where = {.flag = "--set"},
                   .message = fmt::format("--set has no value for {}", key),
                   .fix = "follow each key with its value"});
    }
    for (std::string more;
         value.find_first_of("[(") == 0 && value.find_first_of("])") == std::string::npos && words >> more;)
      value += more;
    keys[key] = {value, {.flag = "--set " + key}};
  }
}

void take_key(Config& config, const OptionInfo& option, const Sourced<std::string>& given) {
  std::string value = folded(given.value);
  std::ranges::replace_if(
      value, [](char letter) { return std::string_view("[](),").find(letter) != std::string::npos; }, ' ');
  value = folded(value);
  const bool is_opposite = option == opt::kNoFlip || option == opt::kClassAware;  // of USE_FLIPPED and AGNOSTIC
  if (option == opt::kRegions && value == "-1") {
    imply(config, opt::kOhem, "true", given.origin);
  } else if (option == opt::kPart || option.type == OptionType::Switch) {
    if (value == "yes" || value == "on" || value == "1") value = "true";
    if (value == "no" || value == "off" || value == "0") value = "false";
    const bool is_on = std::get<bool>(parse_value({.type = OptionType::Switch}, value, given.origin)) != is_opposite;
    if (option != opt::kPart) imply(config, option, is_on ? "true" : "false", given.origin);
    if (option == opt::kPart && !is_on && !config.has(opt::kNetName) && !config.is_on(opt::kAlternate))
      imply(config, option, "head", given.origin);
  } else {
    imply(config, option, value, given.origin);
  }
}

}  // namespace

void take_old_keys(Config& config, Findings& findings) {
  Keys keys;
  if (config.has(opt::kCfg)) add_file(config.value(opt::kCfg), keys);
  if (config.has(opt::kSet)) add_pairs(config.value(opt::kSet), keys);
  std::vector<std::string> idle;
  for (const auto& [key, given] : keys) {
    const auto meaning = meanings().find(key);
    if (meaning == meanings().end()) {
      std::vector<std::string> known;
      for (const auto& entry : meanings()) known.push_back(entry.first);
      const auto similar = closest(key, known);
      throw Fault({.code = Code::Usage,
                   .where = given.origin,
                   .message = fmt::format("candor does not know the key {}", key),
                   .fix = similar ? fmt::format("did you mean {}?", *similar) : "leave it out"});
    }
    meaning->second == nullptr ? idle.push_back(key) : take_key(config, *meaning->second, given);
  }
  if (idle.empty()) return;
  findings.add({.code = Code::FlagNoEffect,
                .where = keys.at(idle.front()).origin,
                .message = fmt::format("{} {} no effect", fmt::join(idle, ", "), idle.size() == 1 ? "has" : "have"),
                .fix = "none needed"});
}

}  // namespace candor::detect
