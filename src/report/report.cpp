#include "report/report.h"

#include <fmt/format.h>

#include <fstream>
#include <string_view>
#include <utility>

#include "report/html.h"
#include "report/sections.h"

namespace candor::report {
namespace {

constexpr std::pair<std::string_view, std::string_view> kStyle[] = {
#include "style.inc"
};

constexpr std::string_view kPage = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{name} - candor</title>
<style>
{style}</style>
</head>
<body>
<header><p class="quiet">candor {recipe}</p><h1>{name}</h1>{state}</header>
<main>
{sections}</main>
</body>
</html>
)";

std::string name_of(const Path& run) {
  std::error_code ignored;
  const Path whole = std::filesystem::absolute(run / "", ignored).lexically_normal();
  return whole.parent_path().filename().string();
}

std::string state_tag(const std::string& state) {
  return state.empty() ? "" : fmt::format(R"(<span class="tag" data-state="{0}">{0}</span>)", escaped(state));
}

constexpr std::string_view kChecked = "checked";

void write_page(const Path& page, const Summary& summary, const History& history) {
  const std::string sections = findings_section(summary) + results_section(summary) + curves_section(summary, history) +
                               classes_section(summary) + data_section(summary) + net_section(summary) +
                               settings_section(summary);
  write_file(page, fmt::format(kPage, fmt::arg("name", escaped(name_of(page.parent_path()))),
                               fmt::arg("style", kStyle[0].second), fmt::arg("recipe", escaped(summary.recipe)),
                               fmt::arg("state", state_tag(summary.state)), fmt::arg("sections", sections)));
}

}  // namespace

Path write_report(const Path& run) {
  Path page = run / "report.html";
  const Summary summary = read_summary(run / "summary.json");
  write_page(page, summary, read_history(run / "metrics.jsonl"));
  return page;
}

void write_check_page(const Path& page, const Json& summary) {
  Summary recorded = summary_from(summary);
  recorded.state = kChecked;
  write_page(page, recorded, {});
}

bool is_check_page(const Path& page) {
  if (page.extension() != ".html") return false;
  std::ifstream file(page);
  const std::string ending = state_tag(std::string(kChecked)) + "</header>";
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with("</header>")) return line.ends_with(ending);
  }
  return false;
}

}  // namespace candor::report
