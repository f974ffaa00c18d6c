// The `explain` and `report` commands.
#include <fmt/format.h>

#include "cli/commands.h"
#include "diag/catalogue.h"
#include "diag/phrases.h"
#include "engine/options.h"
#include "engine/run/output_policy.h"
#include "formats/paths.h"
#include "report/report.h"

namespace candor::cli {
namespace {

// A page is a heading, a blank line, and then a sentence that sums it up.
std::string_view summary_of(std::string_view page) {
  page.remove_prefix(page.find("\n\n") + 2);
  return page.substr(0, page.find('\n'));
}

}  // namespace

void run_explain(Words words, Console& console) {
  if (words.size() > 1) throw usage_fault("`explain` takes one code", "`candor explain` lists them");
  std::vector<std::string> names;
  std::string list;
  for (const CatalogueEntry& entry : catalogue()) {
    names.emplace_back(entry.name);
    list += fmt::format("{:<22} {:<8} {}\n", entry.name, name_of(entry.severity), summary_of(page_of(entry.code)));
  }
  if (words.empty()) {
    console.result["codes"] = names;
    console.print(list);
    return;
  }
  const auto code = code_named(words.front());
  if (!code) {
    const auto similar = closest(words.front(), names);
    throw usage_fault(fmt::format("there is no finding '{}'", words.front()),
                      similar ? fmt::format("did you mean '{}'?", *similar) : "`candor explain` lists the codes");
  }
  console.result["page"] = page_of(*code);
  console.print(page_of(*code));
}

void run_report(Words words, Console& console) {
  std::vector<Path> runs;
  std::optional<Path> out;
  bool overwrites = false;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--out" || word->starts_with("--out=")) {
      out = *word != "--out" ? word->substr(word->find('=') + 1) : word + 1 != words.end() ? *++word : "";
    } else if (*word == "--overwrite") {
      overwrites = true;
    } else if (word->starts_with("--")) {
      throw usage_fault(fmt::format("`report` has no flag {}", *word),
                        "it takes --out FILE and --overwrite, for a comparison");
    } else {
      runs.emplace_back(*word);
    }
  }
  if (runs.empty())
    throw usage_fault("`report` needs a run folder", "name the folder that was given as --out, or several to compare");
  if (out && (out->empty() || runs.size() == 1))
    throw usage_fault("--out names the file for a comparison of several runs", "one run's page is RUN/report.html");
  Path page = out.value_or("comparison.html");
  if (!page.has_filename() || is_folder(page)) page /= "comparison.html";
  if (runs.size() == 1) {
    page = report::write_report(runs.front());
  } else {
    Config config(engine_options());
    config.choose(opt::kOverwrite, overwrites);
    if (!report::is_comparison(page)) OutputPolicy(config).claim(page);
    report::write_comparison(page, runs);
  }
  console.result["report"] = page.string();
  console.print(fmt::format("report: {}\n", page.string()));
}

}  // namespace candor::cli
