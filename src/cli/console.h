#pragma once

#include <string_view>

#include "diag/finding.h"
#include "formats/json.h"

namespace candor::cli {

// One command's findings and results, and how they reach the user. Findings go to standard error, and results to
// standard output: as text, or as one JSON object at the end.
class Console {
 public:
  explicit Console(bool as_json) : as_json_(as_json) {}

  [[nodiscard]] bool as_json() const { return as_json_; }

  // Those that were not shown yet, errors last.
  void show_findings();
  // A result as text. Under --json it counts as progress.
  void print(std::string_view text) const;
  // Shows what is left, and returns the exit status.
  int close();

  Findings findings;
  Json result = Json::object();

 private:
  bool as_json_;
  size_t shown_ = 0;
};

}  // namespace candor::cli
