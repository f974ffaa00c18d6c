#include "data/boxes/classes.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "data/classes.h"
#include "diag/phrases.h"
#include "formats/text_file.h"
#include "formats/unicode.h"

namespace candor::detect {
namespace {

constexpr const char* kBackground = "__background__";

struct NameUse {
  std::map<std::string, int64_t> spellings;
  int64_t count = 0;
  Origin first;

  [[nodiscard]] std::string spelling() const {
    return std::ranges::max_element(spellings, {}, [](const auto& entry) { return entry.second; })->first;
  }
};

std::string without_any(std::string name, std::string_view letters) {
  std::erase_if(name, [&](char letter) { return letters.find(letter) != std::string_view::npos; });
  return name;
}

// Short names, and numbered ones, are often one letter apart on purpose.
bool is_typo_for(const std::string& rare, const std::string& common) {
  if (without_any(rare, "0123456789") == without_any(common, "0123456789") || common.size() < 3) return false;
  const auto [rare_at, common_at] = std::ranges::mismatch(rare, common);
  std::string_view added(rare_at, rare.end());
  std::string_view lost(common_at, common.end());
  while (!added.empty() && !lost.empty() && added.back() == lost.back()) {
    added.remove_suffix(1);
    lost.remove_suffix(1);
  }
  const bool is_stuck_key = lost.empty() && added.find_first_not_of(added.front()) == std::string_view::npos;
  const bool is_exchange = added.size() == 2 && lost.size() == 2 && added[0] == lost[1] && added[1] == lost[0];
  return is_stuck_key || is_exchange || (common.size() >= 5 && added.size() <= 1 && lost.size() <= 1);
}

void warn_of_similar(const std::map<std::string, NameUse>& uses, Findings& findings) {
  for (const auto& [name, use] : uses) {
    for (const auto& [other_name, other] : uses) {
      if (std::tie(use.count, other_name) >= std::tie(other.count, name)) continue;
      const bool is_rare = use.count == 1 ? other.count > 1 : 10 * use.count <= other.count;
      const bool is_respelt = without_any(name, " _-") == without_any(other_name, " _-") || name == other_name + "s" ||
                              other_name == name + "s";
      if (!is_respelt && !(is_rare && is_typo_for(name, other_name))) continue;
      findings.add(
          {.code = Code::ClassSimilar,
           .where = use.first,
           .message = fmt::format("the class '{}' ({}) looks like another spelling of '{}' ({})", use.spelling(),
                                  counted(use.count, "object"), other.spelling(), counted(other.count, "object")),
           .fix = "if they are one class, spell them the same; if not, list both with --classes"});
      break;
    }
  }
}

Finding unknown_name(const Object& object, const BoxSample& sample, const Classes& classes) {
  if (folded(object.name).empty()) {
    return {.code = Code::ClassNameEmpty,
            .where = sample.origin_at(object.name_at),
            .message = "an object has no name",
            .fix = "give it its class, or remove it"};
  }
  const std::vector<std::string> names = classes.plain_names();
  const auto typo = std::ranges::find_if(
      names, [&](const std::string& name) { return is_typo_for(folded(object.name), folded(name)); });
  const auto similar = typo != names.end() ? std::optional(*typo) : closest(object.name, names);
  return {.code = Code::LabelUnknown,
          .where = sample.origin_at(object.name_at),
          .message = fmt::format("'{}' is not among the classes: {}", object.name, quoted_list(names)),
          .fix = similar ? fmt::format("did you mean '{}'? If not, add the class", *similar)
                         : "correct the name, or add the class",
          .related = {{classes.source.value_or(Origin()), "lists the classes"}}};
}

}  // namespace

std::vector<std::string> Classes::plain_names() const {
  std::vector<std::string> plain;
  plain.reserve(names.size());
  for (const auto& name : names) plain.push_back(name.value);
  return plain;
}

Classes read_classes(const Origin& file) {
  Classes classes{TextFile::read(file.file).lines(), file};
  // py-R-FCN's lists begin with the background.
  if (!classes.names.empty() && classes.names.front().value == kBackground) classes.names.erase(classes.names.begin());
  if (!classes.names.empty()) return classes;
  throw Fault({.code = Code::FileMalformed,
               .where = file,
               .message = fmt::format("'{}' lists no class", file.file),
               .fix = "write one name a line, without the background"});
}

Classes gather_classes(std::span<const Listing* const> listings, Findings& findings, bool with_roots) {
  Classes classes;
  std::set<std::string> declared = {""};
  std::map<std::string, NameUse> uses;
  for (const Listing* listing : listings) {
    for (const Category& category : listing->categories) {
      if ((with_roots || !category.is_root) && declared.insert(folded(category.name.value)).second)
        classes.names.push_back(category.name);
    }
  }
  for (const Listing* listing : listings) {
    for (const BoxSample& sample : listing->samples) {
      for (const Object& object : sample.objects) {
        const std::string key = folded(object.name);
        if (declared.contains(key)) continue;
        NameUse& use = uses[key];
        if (use.count++ == 0) use.first = sample.origin_at(object.name_at);
        ++use.spellings[object.name];
      }
    }
  }
  for (const auto& [key, use] : uses) classes.names.push_back({use.spelling(), use.first});
  warn_of_similar(uses, findings);
  return classes;
}

void assign_labels(Samples& samples, const Classes& classes, const Faults& faults) {
  std::map<std::string, int> labels;
  for (int label = 1; const auto& name : classes.names) labels.try_emplace(folded(name.value), label++);
  for (BoxSample& sample : samples) {
    for (Object& object : sample.objects) {
      if (const auto known = labels.find(folded(object.name)); known != labels.end()) {
        object.label = known->second;
      } else {
        faults.leave_out(folded(object.name), unknown_name(object, sample, classes));
      }
    }
    std::erase_if(sample.objects, [](const Object& object) { return object.label == 0; });
  }
}

void check_class_use(const Classes& classes, const Samples& training, const Samples& validation, Findings& findings) {
  std::vector<ClassUse> uses;
  uses.reserve(classes.names.size() + 1);
  for (const auto& name : classes.names) uses.push_back({name});
  for (const Samples* side : {&training, &validation}) {
    for (const BoxSample& sample : *side) {
      for (const Object& object : sample.objects) {
        ++uses[object.label - 1].listed;
        if (side == &training && object.is_plain()) ++uses[object.label - 1].training;
      }
    }
  }
  uses.push_back({.name = {kBackground}, .listed = 1, .training = 1});  // so that one class is enough
  check_classes(uses, std::nullopt, findings);
}

}  // namespace candor::detect
