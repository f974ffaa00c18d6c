#include "doctor/doctor.h"

#include <fmt/format.h>

#include "cli/commands.h"
#include "config/flags.h"

namespace candor::cli {

void run_doctor(Words words, Console& console) {
  Config config(doctor::options());
  const std::vector<std::string> extra = read_flags(words, config, console.findings);
  if (console.findings.has_errors()) return;
  if (!extra.empty())
    throw usage_fault(fmt::format("'{}' belongs to no flag", extra.front()), "`candor doctor` needs no arguments");
  doctor::examine(config, console.findings, console.result, [&](std::string_view text) { console.print(text); });
  console.print(console.findings.all().empty() ? "no fault was found\n" : "\n");
}

std::string doctor_help(Words /*words*/) { return flags_help(doctor::options()); }

}  // namespace candor::cli
