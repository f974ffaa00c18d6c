// `explain` and `report`.
#include <fmt/format.h>

#include "cli/commands.h"
#include "diag/catalogue.h"
#include "diag/phrases.h"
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
  if (words.size() != 1) throw usage_fault("`report` takes one run folder", "name the folder that was given as --out");
  const Path page = report::write_report(words.front());
  console.result["report"] = page.string();
  console.print(fmt::format("report: {}\n", page.string()));
}

}  // namespace candor::cli
