#include "guard/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "diag/catalogue.h"
#include "diag/render.h"
#include "guard/settings.h"

namespace candor::guard {
namespace {

struct Published {
  std::set<std::string> keys;
  std::set<Code> warnings;
};

Origin origin_of(const Line& line) {
  return line.file == nullptr ? Origin() : Origin{.file = *line.file, .line = line.number};
}

Origin origin_of(const Site& site) {
  Origin origin = origin_of(site.user.file != nullptr ? site.user : site.library);
  if (site.module != 0) origin.layer = ask("layer", {std::to_string(site.module)}).at(0);
  return origin;
}

std::string key_of(const Diagnosis& diagnosis) {
  const Origin place = origin_of(diagnosis.site.user);
  return fmt::format("{} {}:{}", entry_of(diagnosis.finding.code).name, place.file, place.line);
}

void name_samples(const Diagnosis& diagnosis, Finding& finding) {
  Words elements;
  for (const std::vector<Trace>& traces : diagnosis.blame) {
    Words parts;
    for (const Trace& trace : traces) {
      parts.push_back(fmt::format("[{}, {}, {}, [{}], [{}]]", trace.batch, trace.leaf, trace.rows,
                                  fmt::join(trace.region.first, ", "), fmt::join(trace.region.last, ", ")));
    }
    elements.push_back(fmt::format("[{}]", fmt::join(parts, ", ")));
  }
  // The answer is a remark on the first sample, its file, and then all the names.
  Words answer =
      diagnosis.sample_length > 0 ? ask("samples_of_length", {std::to_string(diagnosis.sample_length)}) : Words();
  if (answer.empty()) answer = ask("samples", elements);
  if (!answer.empty() && !answer[0].empty()) finding.related.push_back({.note = answer[0]});
  if (answer.size() < 3) return;
  finding.where.sample = answer[2];
  finding.others.assign(answer.begin() + 3, answer.end());
  finding.count = static_cast<int64_t>(answer.size()) - 2;
  if (!answer[1].empty()) finding.related.push_back({{.file = answer[1]}, "is the file of sample " + answer[2]});
}

Finding named(const Diagnosis& diagnosis) {
  Finding finding = diagnosis.finding;
  const std::string given_layer = finding.where.layer;
  finding.where = origin_of(diagnosis.site);
  if (!given_layer.empty()) finding.where.layer = given_layer;
  if (diagnosis.parameter != nullptr)
    finding.where.layer = ask("parameters", {address_text(diagnosis.parameter)}).at(0);
  name_samples(diagnosis, finding);
  if (diagnosis.site.user.file != nullptr && diagnosis.site.library.file != nullptr) {
    finding.related.push_back({origin_of(diagnosis.site.library), "is the library's line"});
  }
  for (const auto& [site, note] : diagnosis.notes) finding.related.push_back({origin_of(site), note});
  return finding;
}

bool publish_once(const std::string& key, const Diagnosis& diagnosis, Severity severity) {
  if (!lasting<Published>().keys.insert(key).second) return false;
  ask("publish", fields_of(diagnosis, severity));
  return true;
}

}  // namespace

Words fields_of(const Diagnosis& diagnosis, Severity severity) {
  Finding finding = named(diagnosis);
  finding.severity = severity;
  const RenderStyle style{.colour = !ask("colour").empty(), .line_of = [](const std::string& file, int line) {
                            return ask("line", {file, std::to_string(line)}).at(0);
                          }};
  Words fields = {render(finding, style),
                  std::string(entry_of(finding.code).name),
                  std::string(name_of(severity)),
                  finding.message,
                  finding.cause,
                  finding.fix,
                  fmt::format("{}", fmt::join(finding.others, "\n"))};
  const auto add = [&](const Origin& where, const std::string& note) {
    fields.insert(fields.end(), {where.file, std::to_string(where.line), where.sample, where.layer, note});
  };
  add(finding.where, "");
  for (const Related& related : finding.related) add(related.where, related.note);
  return fields;
}

bool has_warned(Code code) { return lasting<Published>().warnings.contains(code); }

void warn(const Diagnosis& diagnosis) {
  lasting<Published>().warnings.insert(diagnosis.finding.code);
  publish_once(key_of(diagnosis), diagnosis, settings.is_strict ? Severity::Error : Severity::Warning);
  if (settings.is_strict) throw Stop("candor --strict stops the program: " + diagnosis.finding.message);
}

void note_limit(const std::string& message, const std::string& fix) {
  publish_once(message, {.finding = {.code = Code::GuardLimited, .message = message, .fix = fix}}, Severity::Note);
}

std::string number_text(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Inf" : "-Inf";
  const bool is_whole = value == std::trunc(value) && std::abs(value) < 1e15;
  if (is_whole) return std::to_string(static_cast<int64_t>(value));
  // 1.0000001 must not be shown as 1.
  return fmt::format("{:.{}g}", value, std::abs(std::abs(value) - 1) < 1e-3 ? 9 : 4);
}

std::string position_text(c10::IntArrayRef sizes, int64_t element) {
  return sizes.empty() ? "" : fmt::format(" at [{}]", fmt::join(coordinates(sizes, element), ", "));
}

std::string address_text(const void* address) { return std::to_string(reinterpret_cast<intptr_t>(address)); }

}  // namespace candor::guard
