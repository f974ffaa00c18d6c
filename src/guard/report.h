#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "diag/finding.h"
#include "guard/lineage.h"
#include "guard/site.h"

namespace candor::guard {

struct SiteNote {
  Site site;
  std::string note;
};

// A finding whose modules and samples have no names yet. Those cost time, and most diagnoses are never reported.
struct Diagnosis {
  Finding finding;
  Site site;
  Blame blame;
  std::vector<SiteNote> notes;
  int64_t sample_length = 0;                    // blames the samples of the last batch that are this long
  const c10::StorageImpl* parameter = nullptr;  // names the layer, in place of the site's module
};

// Ends the program at a fault. It reaches Python as a RuntimeError.
struct Stop : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The fields that candor/publish.py turns into text and JSON.
Words fields_of(const Diagnosis& diagnosis, Severity severity);

// Each publishes once for a code and a line. Under --strict, `warn` gives an error and throws Stop.
void warn(const Diagnosis& diagnosis);
void note_limit(const std::string& message, const std::string& fix);
bool has_warned(Code code);

std::string number_text(double value);
// " at [3, 0]", and nothing for a scalar.
std::string position_text(c10::IntArrayRef sizes, int64_t element);
std::string address_text(const void* address);

}  // namespace candor::guard
