#pragma once

#include <cstdint>
#include <string>

#include "guard/python.h"

namespace candor::guard {

struct Line {
  const std::string* file = nullptr;
  int number = 0;
  bool operator==(const Line&) const = default;
};

// A place in the running program.
struct Site {
  Line user;           // the innermost line of the user's own code
  Line library;        // the innermost line below it that is not torch's
  int64_t module = 0;  // Python's id of the innermost nn.Module that is being called
};

// Files are named from `working_folder`. Those under `hidden` are torch's, ours or Python's own.
void set_folders(std::string working_folder, Words hidden);

Site current_site();
// Both lists run from the innermost frame outwards. Any object with an `f_code` may stand in for a frame.
Site site_of(PyObject* frames, PyObject* line_numbers);

}  // namespace candor::guard
