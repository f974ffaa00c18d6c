#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "report/html.h"
#include "report/sections.h"

namespace candor::report {
namespace {

constexpr std::array<std::string_view, 3> kSeverities{"error", "warning", "note"};

// An unknown severity counts as the mildest.
size_t rank_of(const RecordedFinding& finding) {
  return std::find(kSeverities.begin(), kSeverities.end() - 1, finding.severity) - kSeverities.begin();
}

std::string row(std::string_view term, std::string_view html) {
  return html.empty() ? "" : fmt::format("<dt>{}</dt><dd>{}</dd>", term, html);
}

std::string code(std::string_view text) { return text.empty() ? "" : "<code>" + escaped(text) + "</code>"; }

std::string card(const RecordedFinding& finding) {
  std::string rows = row("where", code(finding.place));
  if (finding.count > 1 || !finding.samples.empty()) {
    std::vector<std::string> names(finding.samples.size());
    std::ranges::transform(finding.samples, names.begin(), code);
    const double count = std::max(finding.count, static_cast<double>(names.size() + 1));
    rows += row(
        names.empty() ? "cases" : "samples",
        fmt::format("{} in all{}{}", count_text(count), names.empty() ? "" : ", among them ", fmt::join(names, ", ")));
  }
  for (const auto& [place, note] : finding.related) rows += row("note", code(place) + " " + escaped(note));
  rows += row("cause", escaped(finding.cause)) + row("fix", escaped(finding.fix));
  return fmt::format(R"(<article class="card finding {0}"><p><span class="tag">{0}</span> {1}</p>)"
                     "<h3>{2}</h3><dl>{3}</dl></article>\n",
                     kSeverities.at(rank_of(finding)), code(finding.code), escaped(finding.message), rows);
}

}  // namespace

std::string findings_section(const Summary& summary) {
  std::string cards;
  for (size_t rank = 0; rank < kSeverities.size(); ++rank) {
    for (const RecordedFinding& finding : summary.findings) {
      if (rank_of(finding) == rank) cards += card(finding);
    }
  }
  return section("Findings", cards.empty() ? "<p class=\"quiet\">None.</p>\n" : cards);
}

}  // namespace candor::report
