#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "diag/code.h"
#include "diag/origin.h"

namespace candor {

// The other place, when two places disagree.
struct Related {
  Origin where;
  std::string note;
};

struct Finding {
  Code code{};
  Origin where;
  std::string message;  // what is wrong, with the values
  std::string cause;    // why, and only if that was established
  std::string fix;      // an edit or a flag
  std::vector<Related> related;
  std::optional<Severity> severity;  // replaces the catalogue's
  int64_t count = 1;                 // samples that this one cause touches
  std::string python;                // lines that reproduce it
  std::vector<std::string> others;   // the first few of them after `where.sample`
};

Severity severity_of(const Finding& finding);

// Under --skip-bad a sample's error becomes a warning which says that the sample is left out.
// Without it, the fix offers the flag.
Finding skippable(Finding finding, bool skip_bad);

// The findings of one command, in the order found. Not thread-safe.
class Findings {
 public:
  void add(Finding finding);
  // One cause, one finding: a later finding with the same code and `cause_key` only adds its sample to the first.
  void add_grouped(const std::string& cause_key, Finding finding);

  [[nodiscard]] bool has_errors() const { return error_count() > 0; }
  [[nodiscard]] size_t error_count() const;
  [[nodiscard]] bool has(Code code) const;
  [[nodiscard]] const std::vector<Finding>& all() const { return findings_; }

 private:
  std::vector<Finding> findings_;
  std::map<std::pair<Code, std::string>, size_t> groups_;
};

// Thrown by work that cannot go on. Whoever can carry on catches it and adds it to the Findings.
class Fault : public std::exception {
 public:
  explicit Fault(Finding finding) : finding_(std::move(finding)) {}
  [[nodiscard]] const char* what() const noexcept override { return finding_.message.c_str(); }
  [[nodiscard]] const Finding& finding() const { return finding_; }

 private:
  Finding finding_;
};

}  // namespace candor
