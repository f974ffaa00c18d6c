#include "report/page.h"

#include <fmt/format.h>

#include <fstream>
#include <utility>

#include "report/html.h"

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
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
{refresh}<title>{name} - candor</title>
<style>
{style}</style>
</head>
<body>
<header><p class="kind">candor {kind}</p><h1>{name}</h1>{state}</header>
{facts}{contents}<main>
{sections}</main>
</body>
</html>
)";

std::string state_tag(std::string_view state) {
  return state.empty() ? "" : fmt::format(R"(<span class="tag" data-state="{0}">{0}</span>)", escaped(state));
}

std::string anchor_of(std::string title) {
  for (char& letter : title) letter = letter == ' ' ? '-' : static_cast<char>(std::tolower(letter));
  return title;
}

}  // namespace

void write_page(const Path& file, const Page& page) {
  std::string facts;
  for (const std::string& fact : page.facts) facts += "<span>" + fact + "</span>";
  std::string links;
  std::string sections;
  for (const auto& [title, body, remark] : page.sections) {
    if (body.empty()) continue;
    links += fmt::format(R"(<a href="#{}">{}</a>)", anchor_of(title), title);
    sections += fmt::format("<section id=\"{}\">\n<div class=\"heading\"><h2>{}</h2><p>{}</p></div>\n{}</section>\n",
                            anchor_of(title), title, remark, body);
  }
  // A live page has no contents: with a fragment in its address, a refresh only scrolls.
  const bool is_live = page.state == kRunning;
  write_file(
      file,
      fmt::format(kPage, fmt::arg("refresh", is_live ? "<meta http-equiv=\"refresh\" content=\"10\">\n" : ""),
                  fmt::arg("name", escaped(page.name)), fmt::arg("style", kStyle[0].second),
                  fmt::arg("kind", escaped(page.kind)), fmt::arg("state", state_tag(page.state)),
                  fmt::arg("facts", wrapped("facts", facts)),
                  fmt::arg("contents", is_live ? "" : "<nav>" + links + "</nav>\n"), fmt::arg("sections", sections)));
}

bool is_page_in_state(const Path& file, std::string_view state) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return false;
  std::ifstream lines(file);
  const std::string ending = state_tag(state) + "</header>";
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with("</header>")) return line.ends_with(ending);
  }
  return false;
}

}  // namespace candor::report
