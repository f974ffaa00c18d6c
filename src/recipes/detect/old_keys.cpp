#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <map>
#include <sstream>

#include "diag/phrases.h"
#include "formats/limits.h"
#include "formats/unicode.h"
#include "recipes/detect/old_tool.h"
#include "recipes/detect/options.h"

namespace candor::detect {
namespace {

using Keys = std::map<std::string, Sourced<std::string>>;

// An option, "!option" for a switch of the opposite sense, or "" for a key that changes nothing here.
const std::map<std::string, std::string_view>& meanings() {
  // clang-format off
  static const std::map<std::string, std::string_view> table = {
      {"TRAIN.SCALES", "train-scales"}, {"TEST.SCALES", "scale"}, {"TRAIN.MAX_SIZE", "max-size"}, {"TEST.MAX_SIZE", "max-size"},
      {"TRAIN.IMS_PER_BATCH", "batch-size"}, {"TRAIN.BATCH_SIZE", "regions"}, {"TRAIN.FG_FRACTION", "fg-fraction"},
      {"TRAIN.FG_THRESH", "fg-overlap"}, {"TRAIN.BG_THRESH_HI", "bg-overlap"}, {"TRAIN.BG_THRESH_LO", "bg-least-overlap"},
      {"TRAIN.USE_FLIPPED", "!no-flip"}, {"TRAIN.AGNOSTIC", "!class-aware"}, {"TEST.AGNOSTIC", "!class-aware"},
      {"TRAIN.SNAPSHOT_ITERS", "save-every"}, {"TRAIN.RPN_POSITIVE_OVERLAP", "rpn-fg-overlap"},
      {"TRAIN.RPN_NEGATIVE_OVERLAP", "rpn-bg-overlap"}, {"TRAIN.RPN_FG_FRACTION", "rpn-fg-fraction"},
      {"TRAIN.RPN_BATCHSIZE", "rpn-anchors"}, {"TRAIN.RPN_NORMALIZE_TARGETS", "scale-rpn-targets"},
      {"TRAIN.RPN_NMS_THRESH", "rpn-nms"}, {"TRAIN.RPN_PRE_NMS_TOP_N", "rpn-candidates"},
      {"TRAIN.RPN_POST_NMS_TOP_N", "rpn-proposals"}, {"TRAIN.RPN_MIN_SIZE", "min-size"},
      {"TEST.RPN_NMS_THRESH", "test-rpn-nms"}, {"TEST.RPN_PRE_NMS_TOP_N", "test-rpn-candidates"},
      {"TEST.RPN_POST_NMS_TOP_N", "test-rpn-proposals"}, {"TEST.RPN_MIN_SIZE", "test-min-size"},
      {"TEST.NMS", "nms"}, {"RNG_SEED", "seed"}, {"TRAIN.HAS_RPN", "part"},
      {"TEST.HAS_RPN", ""}, {"TRAIN.PROPOSAL_METHOD", ""}, {"TEST.PROPOSAL_METHOD", ""}, {"EXP_DIR", ""},
      {"TRAIN.SNAPSHOT_INFIX", ""}, {"TRAIN.BBOX_NORMALIZE_TARGETS_PRECOMPUTED", ""}, {"TRAIN.ASPECT_GROUPING", ""},
      {"TRAIN.USE_PREFETCH", ""}, {"USE_GPU_NMS", ""}, {"GPU_ID", ""}, {"MATLAB", ""}, {"ROOT_DIR", ""},
      {"DATA_DIR", ""}, {"MODELS_DIR", ""}, {"DEDUP_BOXES", ""}};
  // clang-format on
  return table;
}

// Aliases let a small file repeat its parts without end, so `bytes` counts all that has been taken from it.
void add_keys(const YAML::Node& map, const std::string& prefix, const std::string& file, Keys& keys, size_t& bytes) {
  const auto counted_text = [&](std::string text) {
    bytes += text.size() + 1;
    if (bytes <= kMostSettingsBytes) return text;
    throw beyond_limit({.file = file},
                       fmt::format("the aliases in '{}' unfold to more than {}", file, bytes_text(kMostSettingsBytes)),
                       "write each key once, with its value");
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
    const YAML::Mark mark = entry.first.Mark();
    keys[key] = {text,
                 {.file = file,
                  .line = mark.line + 1,
                  .column = mark.column + 1,
                  .length = static_cast<int>(entry.first.Scalar().size()),
                  .flag = key}};
  }
}

void add_file(const std::string& file, Keys& keys) {
  Finding fault{.code = Code::FileMalformed,
                .where = {.file = file},
                .message = fmt::format("'{}' is not a YAML file of keys", file),
                .fix = "write KEY: VALUE lines, indented with spaces under TRAIN: and TEST:"};
  try {
    const YAML::Node root = YAML::Load(read_settings_text(file).text());
    if (!root.IsMap() && !root.IsNull()) throw Fault(fault);
    size_t bytes = 0;
    add_keys(root, "", file, keys, bytes);
  } catch (const YAML::DeepRecursion&) {
    throw nested_too_deep({.file = file}, "YAML");
  } catch (const YAML::Exception& error) {
    fault.where.line = error.mark.line + 1;
    fault.cause = error.msg;
    throw Fault(fault);
  }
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

void take_key(Config& config, std::string_view meaning, const Sourced<std::string>& given) {
  std::string value = folded(given.value);
  std::ranges::replace_if(
      value, [](char letter) { return std::string_view("[](),").find(letter) != std::string::npos; }, ' ');
  value = folded(value);
  const bool is_opposite = meaning.starts_with('!');
  const std::string_view option = meaning.substr(is_opposite ? 1 : 0);
  if (option == "regions" && value == "-1") {
    imply(config, "ohem", "true", given.origin);
  } else if (option == "part" || config.table().find(option)->type == Option::Type::Switch) {
    if (value == "yes" || value == "on" || value == "1") value = "true";
    if (value == "no" || value == "off" || value == "0") value = "false";
    const bool is_on = std::get<bool>(parse_value({.type = Option::Type::Switch}, value, given.origin)) != is_opposite;
    if (option != "part") imply(config, option, is_on ? "true" : "false", given.origin);
    if (option == "part" && !is_on && !config.has("net-name") && !config.is_on("alternate"))
      imply(config, option, "head", given.origin);
  } else {
    imply(config, option, value, given.origin);
  }
}

}  // namespace

void take_old_keys(Config& config, Findings& findings) {
  Keys keys;
  if (config.has("cfg")) add_file(config.text("cfg"), keys);
  if (config.has("set")) add_pairs(config.text("set"), keys);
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
    meaning->second.empty() ? idle.push_back(key) : take_key(config, meaning->second, given);
  }
  if (idle.empty()) return;
  findings.add({.code = Code::FlagNoEffect,
                .where = keys.at(idle.front()).origin,
                .message = fmt::format("{} {} no effect", fmt::join(idle, ", "), idle.size() == 1 ? "has" : "have"),
                .fix = "none needed"});
}

}  // namespace candor::detect
