#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "diag/phrases.h"
#include "report/html.h"
#include "report/sections.h"

namespace candor::report {
namespace {

constexpr std::array<std::string_view, 3> kSeverities{"error", "warning", "note"};
constexpr int64_t kMostNotesUnfolded = 2;  // more would push the results out of sight

// An unknown severity counts as a note.
size_t rank_of(const RecordedFinding& finding) {
  return std::find(kSeverities.begin(), kSeverities.end() - 1, finding.severity) - kSeverities.begin();
}

std::string row(std::string_view term, std::string_view html) {
  return html.empty() ? "" : fmt::format("<dt>{}</dt><dd>{}</dd>", term, html);
}

std::string code(std::string_view text) { return text.empty() ? "" : "<code>" + escaped(text) + "</code>"; }

std::string excerpt_of(const exhibit::Evidence& evidence) {
  if (evidence.line == 0) return {};
  const auto& [before, fault, after] = evidence.excerpt;
  return fmt::format(R"(<pre><span>{}</span>{}{}{}</pre>)", evidence.line, escaped(before),
                     fault.empty() ? "" : "<mark>" + escaped(fault) + "</mark>", escaped(after));
}

std::string article_of(const RecordedFinding& finding, const exhibit::Evidence& evidence,
                       const exhibit::Balance& balance) {
  std::string rows = row("where", code(finding.place) + excerpt_of(evidence));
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
  return fmt::format(R"(<article class="card finding {0}"><div><p><span class="tag">{0}</span> {1}</p>)"
                     "<h3>{2}</h3><dl>{3}</dl></div>{4}</article>\n",
                     kSeverities.at(rank_of(finding)), code(finding.code), escaped(finding.message), rows,
                     wrapped("evidence", cards_of(evidence.cards, balance)));
}

}  // namespace

std::string finding_counts(const Summary& summary) {
  std::vector<std::string> counts;
  for (size_t rank = 0; rank < kSeverities.size(); ++rank) {
    if (const int64_t count = std::ranges::count(summary.findings, rank, rank_of); count > 0)
      counts.push_back(counted(count, kSeverities.at(rank)));
  }
  return fmt::format("{}", fmt::join(counts, ", "));
}

std::string finding_articles(const Run& run) {
  const std::vector<exhibit::Evidence>& all = run.exhibits.findings;
  std::string html;
  for (size_t rank = 0; rank < kSeverities.size(); ++rank) {
    std::string articles;
    std::set<std::string> codes;
    int64_t count = 0;
    for (const RecordedFinding& finding : run.summary.findings) {
      if (rank_of(finding) != rank) continue;
      const auto evidence = std::ranges::find(all, finding.key, &exhibit::Evidence::key);
      articles += article_of(finding, evidence == all.end() ? exhibit::Evidence() : *evidence, run.exhibits.balance);
      codes.insert(code(finding.code));
      ++count;
    }
    if (kSeverities.at(rank) == "note" && count > kMostNotesUnfolded) {
      articles =
          fmt::format(R"(<details><summary class="card finding note"><span class="tag">{} notes</span>{}</summary>)"
                      "\n{}</details>\n",
                      count, fmt::join(codes, " "), articles);
    }
    html += articles;
  }
  return html;
}

Section findings_section(const Run& run) {
  const std::string html = finding_articles(run);
  return {"Findings", html.empty() ? "<p class=\"card finding best\">None.</p>\n" : html, finding_counts(run.summary)};
}

}  // namespace candor::report
