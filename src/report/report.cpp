#include "report/report.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>

#include "diag/finding.h"
#include "report/comparison.h"
#include "report/html.h"
#include "report/sections.h"

namespace candor::report {
namespace {

constexpr std::string_view kChecked = "checked";

std::string name_of(const Path& run) {
  std::error_code ignored;
  const Path whole = std::filesystem::absolute(run.empty() ? "./" : run / "", ignored).lexically_normal();
  return whole.parent_path().filename().string();
}

Run read_run(const Path& folder) {
  return {name_of(folder), read_summary(folder / "summary.json"), read_history(folder / "metrics.jsonl"),
          exhibit::read_exhibits(folder / "exhibits.json")};
}

Page page_of(const Run& run) {
  const Summary& summary = run.summary;
  Page page{summary.recipe, run.name, summary.state};
  if (!summary.model.empty()) page.facts.push_back(escaped(summary.model));
  if (summary.parameters) page.facts.push_back(count_text(*summary.parameters) + " parameters");
  if (!summary.device.empty()) page.facts.push_back(escaped(summary.device + " in " + summary.precision));
  if (summary.threads)
    page.facts.push_back(count_text(*summary.threads) + (summary.threads == 1 ? " thread" : " threads"));
  for (const auto part : {findings_section, results_section, curves_section, classes_section, confusion_section,
                          precision_section, replies_section, hardest_section, augmented_section, data_section,
                          net_section, time_section, settings_section}) {
    if (part != curves_section || summary.state != kChecked) page.sections.push_back(part(run));
  }
  return page;
}

// A run that was killed says that it is running for ever.
std::string last_sign_of_life(const Path& run) {
  std::error_code error;
  const auto changed = std::filesystem::last_write_time(run / "metrics.jsonl", error);
  const auto time = std::chrono::floor<std::chrono::seconds>(std::chrono::file_clock::to_sys(changed));
  return error ? "" : fmt::format("last step at {:%Y-%m-%d %H:%M:%S} UTC", time);
}

}  // namespace

Path write_report(const Path& run) {
  Page page = page_of(read_run(run));
  if (page.state == kRunning) page.facts.push_back(last_sign_of_life(run));
  write_page(run / "report.html", page);
  return run / "report.html";
}

void write_comparison(const Path& page, std::span<const Path> runs) {
  std::vector<Run> read;
  for (const Path& folder : runs) {
    Run& run = read.emplace_back(read_run(folder));
    if (std::ranges::count(runs, run.name, name_of) > 1) run.name = folder.string();
  }
  if (page.has_parent_path()) make_folder(page.parent_path());
  write_page(page, comparison_of(read));
}

void write_check_page(const Path& page, const Json& summary, const exhibit::Exhibits& exhibits) {
  Run run{.name = name_of(page.parent_path()), .summary = summary_from(summary), .exhibits = exhibits};
  run.summary.state = kChecked;
  write_page(page, page_of(run));
}

bool is_check_page(const Path& page) { return page.extension() == ".html" && is_page_in_state(page, kChecked); }

bool is_comparison(const Path& page) { return is_page_in_state(page, kCompared); }

}  // namespace candor::report
