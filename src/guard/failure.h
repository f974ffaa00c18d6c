#pragma once

#include <string>
#include <vector>

#include "guard/report.h"

// Exceptions. They pass through unchanged, and become findings only if the program does not catch them.
namespace candor::guard {

// Called as a kernel throws, while its arguments are at hand.
void note_failed_call(const Call& call, const std::string& what);
void remember_failure(const std::string& what, Diagnosis diagnosis);

struct Uncaught {
  std::string summary;              // its type and the first line of its message
  std::string text;                 // the whole message, and those of its causes
  Site site;                        // from its traceback
  std::vector<at::Tensor> tensors;  // in the innermost frames
};
Diagnosis diagnose(const Uncaught& exception);

// A squeeze() may drop the batch axis, and the program fails some lines later.
void note_squeeze(const at::Tensor& input);
// The program may index with it, where no kernel is involved.
void note_integer_read(const at::Tensor& tensor, int64_t value);

}  // namespace candor::guard
