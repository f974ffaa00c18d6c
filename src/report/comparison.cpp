// Tables with a column for each run.
#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "report/html.h"
#include "report/sections.h"

namespace candor::report {
namespace {

using Runs = std::span<const Run>;
using Cell = std::function<std::string(const Run&)>;  // returns HTML, or "" for no value

// Returns the distinct names in all runs, in order of appearance. `entries_of` gives pairs that start with a name.
template <class EntriesOf>
std::vector<std::string> names_among(Runs runs, const EntriesOf& entries_of) {
  std::vector<std::string> names;
  for (const Run& run : runs) {
    for (const auto& [name, value] : entries_of(run)) {
      if (std::ranges::find(names, name) == names.end()) names.push_back(name);
    }
  }
  return names;
}

bool differ(Runs runs, const Cell& cell) {
  return std::ranges::any_of(runs, [&](const Run& run) { return cell(run) != cell(runs.front()); });
}

std::string row_of(std::string_view name, Runs runs, const Cell& cell) {
  if (std::ranges::all_of(runs, [&](const Run& run) { return cell(run).empty(); })) return {};
  std::string html = fmt::format(R"(<tr><th scope="row">{}</th>)", name);
  for (const Run& run : runs) html += fmt::format("<td>{}</td>", cell(run).empty() ? kNoValue : cell(run));
  return html + "</tr>\n";
}

std::string table_of(Runs runs, const std::string& rows) {
  if (rows.empty()) return {};
  std::string html = "<table><thead><tr><th></th>";
  for (size_t i = 0; i < runs.size(); ++i) html += "<th>" + key(run_style(i), escaped(runs[i].name)) + "</th>";
  return wrapped("card scrolls compared", html + "</tr></thead><tbody>\n" + rows + "</tbody></table>");
}

std::string text_or_none(std::optional<double> value, std::string (*text_of)(double)) {
  return value ? text_of(*value) : "";
}

// Scores from different data or different recipes cannot be compared.
bool seem_comparable(Runs runs) {
  return std::ranges::all_of(runs, [&](const Run& run) {
    const Summary& first = runs.front().summary;
    return run.summary.recipe == first.recipe && run.summary.baseline == first.baseline &&
           number_named(run.summary.data, "val") == number_named(first.data, "val");
  });
}

std::string score_row(const std::string& name, Runs runs) {
  std::optional<double> best;
  if (name == runs.front().summary.metric && seem_comparable(runs)) {
    const bool lower_is_better = name == "loss" || name == "perplexity";
    for (const Run& run : runs) {
      const auto score = number_named(run.scores(), name);
      if (score && (!best || (*score < *best) == lower_is_better)) best = score;
    }
  }
  return row_of(label(name), runs,
                [&](const Run& run) {
                  const auto score = number_named(run.scores(), name);
                  const std::string text = text_or_none(score, score_text);
                  return best && score == best ? "<b class=\"winner\">" + text + "</b>" : text;
                }) +
         row_of("<span class=\"quiet\">its baseline</span>", runs,
                [&](const Run& run) { return text_or_none(number_named(run.summary.baseline, name), score_text); });
}

Section compared_results(Runs runs) {
  std::string rows;
  const auto add = [&](std::string_view name, const Cell& cell) { rows += row_of(name, runs, cell); };
  std::vector<std::string> scores = names_among(runs, [](const Run& run) { return run.scores(); });
  std::ranges::stable_partition(scores, [&](const std::string& name) { return name == runs.front().summary.metric; });
  for (const std::string& name : scores) rows += score_row(name, runs);
  add("state", [](const Run& run) { return escaped(run.summary.state); });
  add("findings", [](const Run& run) { return finding_counts(run.summary); });
  add("model", [](const Run& run) { return escaped(run.summary.model); });
  add("parameters", [](const Run& run) { return text_or_none(run.summary.parameters, count_text); });
  add("steps", [](const Run& run) { return text_or_none(run.summary.steps, count_text); });
  add("best step", [](const Run& run) { return text_or_none(run.summary.best_step, count_text); });
  add("samples/s", [](const Run& run) { return text_or_none(run.summary.samples_per_second, speed_text); });
  add("memory", [](const Run& run) { return text_or_none(run.summary.peak_bytes, size_text); });
  for (const std::string& name : names_among(runs, [](const Run& run) { return run.summary.data; }))
    add(label(name) + (name == "train" || name == "val" ? " samples" : ""),
        [&](const Run& run) { return text_or_none(number_named(run.summary.data, name), count_text); });
  const std::string_view warning =
      seem_comparable(runs)
          ? ""
          : "<p class=\"card finding warning\">These runs differ in their recipes, their baselines or "
            "the size of their validation data, so their scores do not rank them.</p>\n";
  return {"Results", std::string(warning) + table_of(runs, rows),
          "On each run's validation data, by its best checkpoint."};
}

Section compared_settings(Runs runs) {
  std::string rows;
  for (const std::string& name : names_among(runs, [](const Run& run) { return run.summary.settings; })) {
    const Cell cell = [&](const Run& run) {
      const auto& settings = run.summary.settings;
      const auto found = std::ranges::find(settings, name, [](const auto& setting) { return setting.first; });
      return found == settings.end() || found->second.empty() ? "" : "<code>" + escaped(found->second) + "</code>";
    };
    if (differ(runs, cell)) rows += row_of(escaped(name), runs, cell);
  }
  return {"Settings that differ", rows.empty() ? "<p class=\"quiet\">None.</p>\n" : table_of(runs, rows)};
}

// A class's score is its first number that is not a count.
Section compared_classes(Runs runs) {
  std::string score;
  const auto score_of = [&](const ClassScores& row) {
    const auto found = std::ranges::find_if(
        row.scores, [](const auto& entry) { return entry.first != "samples" && entry.first != "objects"; });
    if (found == row.scores.end()) return std::string();
    score = label(found->first);
    return score_text(found->second);
  };
  std::string rows;
  for (const std::string& name : names_among(runs, [](const Run& run) { return run.summary.by_class; })) {
    rows += row_of(escaped(name), runs, [&](const Run& run) {
      const auto row = std::ranges::find(run.summary.by_class, name, &ClassScores::name);
      return row == run.summary.by_class.end() ? "" : score_of(*row);
    });
  }
  const bool is_one_recipe = !differ(runs, [](const Run& run) { return run.summary.recipe; });
  return {"Scores by class", is_one_recipe ? table_of(runs, rows) : "", score};
}

Section compared_findings(Runs runs) {
  std::string html;
  for (size_t i = 0; i < runs.size(); ++i) {
    Run grave{.summary = runs[i].summary, .exhibits = runs[i].exhibits};
    std::erase_if(grave.summary.findings, [](const RecordedFinding& finding) { return finding.severity == "note"; });
    if (!grave.summary.findings.empty())
      html += "<h3>" + key(run_style(i), escaped(runs[i].name)) + "</h3>\n" + finding_articles(grave);
  }
  return {"Errors and warnings", html};
}

}  // namespace

Page comparison_of(std::span<const Run> runs) {
  Page page{"report", fmt::format("{} runs", runs.size()), std::string(kCompared)};
  for (size_t i = 0; i < runs.size(); ++i) page.facts.push_back(key(run_style(i), escaped(runs[i].name)));
  page.sections = {compared_results(runs), compared_settings(runs), compared_curves_section(runs),
                   compared_classes(runs), compared_findings(runs)};
  return page;
}

}  // namespace candor::report
