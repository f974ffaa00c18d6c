#pragma once

#include <optional>

#include "guard/report.h"

// Where each NaN and Inf came from. One that is masked away or skipped is never reported.
namespace candor::guard {

enum class Flaw : std::uint8_t { None, Inf, NaN };

// These two need no GIL.
Flaw flaw_in(const at::Tensor& tensor);
bool is_anything_tainted();

bool is_tainted(const at::Tensor& tensor);
bool is_tainted_by_accident(const at::Tensor& tensor);

// Follows a flaw in an output of `record`. `flaw_before` is that of the tensor which it changed in place.
void note_flaw(const Record& record, size_t output, Flaw flaw, Flaw flaw_before);
void note_clean(const at::Tensor& tensor);

// The birth of the flaw in `operand`, with a note on where it ended up. Empty if it has none.
std::optional<Diagnosis> diagnose_non_finite(const Operand& operand, const Site& site, const std::string& note);

// The program reads a number from `tensor`: if that is a loss, it is reported.
void check_read(const at::Tensor& tensor, const c10::IValue& number);
// One with a graph is reported only here, if no backward pass has followed it.
void report_read_term();
void check_loss(const at::Tensor& loss, double value, RecordId last_backward_start);
// `backward_start` is the tape's place when the last backward pass began.
void check_gradients(const std::vector<at::Tensor>& parameters, RecordId backward_start);
// Whether a backward pass has made a NaN or an Inf, as those do whose steps a GradScaler skips.
bool has_backward_overflowed();

}  // namespace candor::guard
