#include "formats/finding_json.h"

#include "diag/catalogue.h"
#include "formats/json.h"

namespace candor {
namespace {

template <class T>
void put(Json& object, const char* key, const T& value) {
  if (value != T{}) object[key] = value;
}

Json origin_json(const Origin& origin) {
  Json json = Json::object();
  put(json, "file", origin.file);
  put(json, "line", origin.line);
  put(json, "column", origin.column);
  put(json, "sample", origin.sample);
  put(json, "layer", origin.layer);
  put(json, "flag", origin.flag);
  if (origin.rank >= 0) json["rank"] = origin.rank;
  return json;
}

Origin origin_from_json(const Json& json) {
  return {.file = json.value("file", ""),
          .line = json.value("line", 0),
          .column = json.value("column", 0),
          .sample = json.value("sample", ""),
          .layer = json.value("layer", ""),
          .flag = json.value("flag", ""),
          .rank = json.value("rank", -1)};
}

}  // namespace

Json finding_json(const Finding& finding) {
  Json json = {{"code", entry_of(finding.code).name},
               {"severity", name_of(severity_of(finding))},
               {"where", origin_json(finding.where)},
               {"message", finding.message}};
  put(json, "cause", finding.cause);
  put(json, "fix", finding.fix);
  put(json, "python", finding.python);
  for (const Related& related : finding.related) {
    json["related"].push_back({{"where", origin_json(related.where)}, {"note", related.note}});
  }
  if (finding.count > 1) json["count"] = finding.count;
  put(json, "samples", finding.others);
  return json;
}

Json findings_json(const Findings& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings.all()) list.push_back(finding_json(finding));
  return list;
}

Finding finding_from_json(const Json& stored) {
  Finding finding{.code = code_named(stored.at("code").get<std::string>()).value(),
                  .where = origin_from_json(stored.at("where")),
                  .message = stored.at("message"),
                  .cause = stored.value("cause", ""),
                  .fix = stored.value("fix", ""),
                  .count = stored.value("count", int64_t{1}),
                  .python = stored.value("python", ""),
                  .others = stored.value("samples", std::vector<std::string>())};
  for (const Severity severity : {Severity::Error, Severity::Warning, Severity::Note}) {
    if (stored.at("severity") == name_of(severity)) finding.severity = severity;
  }
  for (const Json& related : stored.value("related", Json::array())) {
    finding.related.push_back({origin_from_json(related.at("where")), related.at("note")});
  }
  return finding;
}

}  // namespace candor
