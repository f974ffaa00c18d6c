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

// Python may fail over a number or a truth value that it has read from a tensor, where no kernel is involved.
void note_read(const at::Tensor& tensor, const c10::IValue& value);
// Adds the sample that such a value came from.
void explain_by_read(Diagnosis& diagnosis, const Uncaught& exception);

}  // namespace candor::guard
