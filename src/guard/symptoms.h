#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "guard/report.h"

namespace candor::guard {

// A failure, whether a kernel or Python raised it.
struct Symptom {
  std::string subject;  // the operation, or "this line"
  std::string summary;  // the exception's own words, on one line
  std::string text;     // all of them, in lower case
  Site site;
  std::vector<Operand> operands;

  [[nodiscard]] bool says(std::initializer_list<std::string_view> phrases) const {
    return std::ranges::any_of(phrases,
                               [&](std::string_view phrase) { return text.find(phrase) != std::string::npos; });
  }
};

// Tries each known cause, and else gives the bare facts.
Diagnosis explain(const Symptom& symptom);

// The ways in which a backward pass fails for what the forward pass did.
std::optional<Diagnosis> explain_in_place_write(const Symptom& symptom);
std::optional<Diagnosis> explain_reused_graph(const Symptom& symptom);
std::optional<Diagnosis> explain_missing_graph(const Symptom& symptom);

}  // namespace candor::guard
