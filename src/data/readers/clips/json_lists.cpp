#include <fmt/format.h>

#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "data/readers/clips/annotations.h"
#include "data/readers/clips/names.h"
#include "diag/phrases.h"
#include "formats/json_document.h"

namespace candor::classify {
namespace {

// Classes may be named by numbers.
Sourced<std::string> class_name(const JsonValue& value) {
  if (value.kind() != JsonKind::Number) value.expect(JsonKind::String, "this label");
  return {value.text(), value.origin()};
}

ClassTable classes_in_labels(const JsonValue& labels) {
  std::vector<Sourced<std::string>> classes;
  for (const JsonValue& label : labels.items()) classes.push_back(class_name(label));
  return {std::move(classes), {labels.origin(), "the \"labels\" list"}, ClassTable::Spelling::Exact};
}

ClassTable leaves_of(const JsonValue& taxonomy) {
  std::set<std::string> parents;
  for (const JsonValue& node : taxonomy.items()) {
    node.expect(JsonKind::Object, "this node of \"taxonomy\"");
    if (const auto parent = node.find("parentId")) parents.insert(parent->text());
  }
  std::vector<Sourced<std::string>> classes;
  for (const JsonValue& node : taxonomy.items()) {
    if (parents.contains(node.at("nodeId", JsonKind::Number).text())) continue;
    classes.push_back(class_name(node.at("nodeName", JsonKind::String)));
  }
  return {std::move(classes), {taxonomy.origin(), "the leaves of \"taxonomy\""}, ClassTable::Spelling::Exact};
}

Split split_of(const JsonValue& video) {
  static const std::array<std::string, 3> names = {"training", "validation", "testing"};  // in Split's order
  const JsonValue value = video.at("subset", JsonKind::String);
  const std::string name = value.text();
  for (size_t i = 0; i < names.size(); ++i) {
    if (name == names.at(i)) return static_cast<Split>(i);
  }
  const auto meant = split_named(name);
  const auto similar = meant ? names.at(static_cast<size_t>(*meant)) : closest(name, names);
  throw_malformed(value.origin(), fmt::format("'{}' is not a subset", name),
                  similar ? fmt::format("write \"{}\"", *similar) : R"(write "training", "validation" or "testing")");
}

Segment segment_of(const JsonValue& value, bool in_seconds, Findings& findings) {
  const std::string fix = in_seconds ? "write [start, end] in seconds" : "write [1, frames + 1] for the whole clip";
  const std::vector<JsonValue> ends = value.items();
  if (ends.size() != 2 || !ends[0].number() || !ends[1].number()) {
    throw_malformed(value.origin(), "\"segment\" is not a list of two numbers", fix);
  }
  const double begin = *ends[0].number();
  const double end = *ends[1].number();
  const auto refuse = [&](std::string_view why) {
    throw_malformed(value.origin(), fmt::format("segment [{}, {}] {}", begin, end, why), fix);
  };
  constexpr double kLongest = 1e12;  // keeps a frame's number well inside an integer
  if (begin < 0) refuse("starts before the clip");
  if (end <= begin) refuse("holds no frames");
  if (end > kLongest) refuse("is longer than any video");
  if (in_seconds) return {.begin = begin, .end = end, .in_seconds = true, .origin = value.origin()};
  if (begin != std::floor(begin) || end != std::floor(end)) refuse("does not count whole frames");
  if (begin == 0) {
    findings.add_grouped("segment", {.code = Code::DefaultsChosen,
                                     .where = value.origin(),
                                     .message = fmt::format("segment [0, {}] is taken to count frames from 0", end),
                                     .fix = fix});
  }
  const double first_frame = begin == 0 ? 0 : 1;
  return {.begin = begin - first_frame, .end = end - first_frame, .origin = value.origin()};
}

void read_clip(const JsonValue& key, const JsonValue& video, Annotations& annotations) {
  const Split split = split_of(video);
  const bool is_testing = split == Split::Test;
  const auto notes = is_testing ? video.find("annotations") : video.at("annotations", JsonKind::Object);
  const auto label_value = notes ? notes->find("label") : std::nullopt;
  if (!label_value && !is_testing)
    throw_malformed(notes->origin(), "this clip has no \"label\"", "add its class as \"label\"");
  Sourced<std::string> label = label_value ? class_name(*label_value) : Sourced<std::string>();
  // Unlabelled videos may carry the name of their folder.
  if (is_testing && label.value == "test" && annotations.table.position_of("test") == kNoLabel) label.value.clear();

  Entry entry = entry_for(key.text(), label.value, split, key.origin());
  entry.id = key.text();
  if (video.find("video_path")) {
    entry.path = entry_for(video.at("video_path", JsonKind::String).text(), "", split, {}).path;
    if (entry.alias.empty()) entry.alias = entry.id;
  }
  const auto segment = notes ? notes->find("segment") : std::nullopt;
  if (segment && (!is_testing || annotations.request.with_testing)) {
    entry.segment = segment_of(*segment, false, annotations.findings);
  }
  annotations.add(std::move(entry), label.origin);
}

// Runs `read`. If it throws Fault, only that clip is rejected.
template <class Read>
void read_or_reject(const JsonValue& key, Annotations& annotations, const Read& read) {
  try {
    read();
  } catch (const Fault& fault) {
    Finding finding = fault.finding();
    finding.where.sample = key.text();
    // Group by the message without the segment's numbers, since the cause is the same.
    const std::string kind = finding.message.substr(finding.message.rfind(']') + 1);
    annotations.reject(kind, std::move(finding));
  }
}

void read_activitynet_video(const JsonValue& key, const JsonValue& video, Annotations& annotations) {
  const Split split = split_of(video);
  const std::string id = key.text();
  const auto entry_with = [&](const std::string& label, Origin origin) {
    Entry entry = entry_for(id.starts_with("v_") && id.size() != 11 ? id : "v_" + id, label, split, std::move(origin));
    entry.id = entry.alias = entry.group = id;
    return entry;
  };
  const bool is_bare = split == Split::Test && !video.find("annotations");
  const auto parts = is_bare ? std::vector<JsonValue>() : video.at("annotations", JsonKind::List).items();
  if (parts.empty()) {
    if (split != Split::Test)
      throw_malformed(key.origin(), "this video has no labelled segment", "add one, or remove it");
    annotations.add(entry_with("", key.origin()), {});
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    read_or_reject(key, annotations, [&] {
      parts[i].expect(JsonKind::Object, "this annotation");
      const Sourced<std::string> label = class_name(parts[i].at("label", JsonKind::String));
      Entry entry = entry_with(label.value, parts[i].origin());
      if (parts.size() > 1) entry.name += fmt::format("#{}", i + 1);
      entry.segment = segment_of(parts[i].at("segment", JsonKind::List), true, annotations.findings);
      annotations.add(std::move(entry), label.origin);
    });
  }
}

}  // namespace

void read_json(TextFile file, Annotations& annotations) {
  const JsonDocument document(std::move(file));
  const JsonValue root = document.root();
  if (!root.find("database")) {
    throw_malformed(root.origin(), "this is not an annotation file: it has no \"database\" at the top",
                    R"(write {"labels": ["wave"], "database": {"clip_01": {"subset": "training", )"
                    R"("annotations": {"label": "wave"}}}})");
  }
  const bool is_activitynet = root.find("taxonomy").has_value();
  annotations.table = is_activitynet ? leaves_of(root.at("taxonomy", JsonKind::List))
                                     : classes_in_labels(root.at("labels", JsonKind::List));
  for (const auto& [key, video] : root.at("database", JsonKind::Object).members()) {
    read_or_reject(key, annotations, [&] {
      video.expect(JsonKind::Object, "this entry of \"database\"");
      (is_activitynet ? read_activitynet_video : read_clip)(key, video, annotations);
    });
  }
}

}  // namespace candor::classify
