#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <string_view>
#include <vector>

// Where a CUDA kernel behaves otherwise than the CPU's. Names lack "aten::" and the mark of an in-place form, and
// arguments are on the host.
namespace simulated {

using Arguments = std::vector<c10::IValue>;

// It is one kernel or one call into a library on CUDA, though the CPU's is made of other operations.
bool is_fused(std::string_view name);

// The host must wait for it: for its value, or for the shape of its result.
bool makes_host_wait(std::string_view name, const Arguments& arguments);

// It adds with atomics, so that the rounding of its result differs from one run to the next.
bool is_nondeterministic(std::string_view name, const c10::FunctionSchema& schema, const Arguments& arguments);

// It checks its values with a device-side assert, and this error of the CPU's kernel is that check.
bool fails_late(std::string_view name, std::string_view error);
// Replaces the values that such a check can object to.
void make_harmless(Arguments& arguments, std::string_view name);

// It may take this argument from the host.
bool may_be_on_host(const c10::Argument& argument);

// Rounds what CUDA's kernel takes with less precision.
void narrow_numbers(std::string_view name, Arguments& arguments);

}  // namespace simulated
