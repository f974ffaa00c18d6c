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

// A second location that a finding refers to, such as the other side of a conflict.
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
  std::optional<Severity> severity;  // overrides the catalogue's default
  int64_t count = 1;                 // the number of samples that this cause affects
  std::string python;                // Python code that reproduces the fault
  std::vector<std::string> others;   // the next few affected samples after `where.sample`
};

Severity severity_of(const Finding& finding);

// With --skip-bad, turns a sample's error into a warning that the sample is left out.
// Otherwise, adds the flag to the finding's fix.
Finding skippable(Finding finding, bool skip_bad);

// The findings of one command, in the order found. Not thread-safe.
class Findings {
 public:
  void add(Finding finding);
  // Merges findings that have the same code and `cause_key`: a later one only adds its sample to the first.
  void add_grouped(const std::string& cause_key, Finding finding);

  [[nodiscard]] bool has_errors() const { return error_count() > 0; }
  [[nodiscard]] size_t error_count() const;
  [[nodiscard]] bool has(Code code) const;
  [[nodiscard]] const std::vector<Finding>& all() const { return findings_; }

 private:
  std::vector<Finding> findings_;
  std::map<std::pair<Code, std::string>, size_t> groups_;
};

// An exception that carries a Finding. A caller that can continue catches it and adds it to its Findings.
class Fault : public std::exception {
 public:
  explicit Fault(Finding finding) : finding_(std::move(finding)) {}
  [[nodiscard]] const char* what() const noexcept override { return finding_.message.c_str(); }
  [[nodiscard]] const Finding& finding() const { return finding_; }

 private:
  Finding finding_;
};

}  // namespace candor
