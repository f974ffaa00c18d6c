#pragma once

#include <functional>
#include <optional>

#include "ops/kernel.h"

namespace candor::ops {

// Runs `call` by `route` on seeded random operands, forward and backward, and compares each result with the
// kernel's reference in double precision on the CPU. `after_run` is called between the two.
std::vector<Discrepancy> compare_with_reference(const Call& call, Route route,
                                                const std::function<void()>& after_run = {});

// Runs that comparison and describes the route's fault, such as "its output is not finite". Empty means no fault.
std::string fault_of(const Call& call, Route route, const std::function<void()>& after_run = {});

// Times both routes in turns, forward and backward, and returns the ratio of libtorch's best time to candor's.
double library_time_ratio(const Call& call);

// Returns the largest relative error that rounding can explain.
double tolerance(at::ScalarType type);

struct Verdict {
  std::optional<Route> route;  // the fastest correct route, if there is one
  std::string fault;           // the fault of the first route tried; empty if that was correct
};

// Tries the routes in order, starting from `first`, until one is correct.
Verdict verify(const Call& call, Route first, const std::function<std::string(Route)>& fault_of_route);

// Returns Route::Library, or Route::Widened if bf16 is emulated and that makes this kernel much slower than fp32.
Route first_library_route(const Call& call, bool has_native_bf16);
Route first_route(const Call& call, bool has_native_bf16);

// Returns norm(difference) / scale, or infinity if `whole_result` has a NaN or Inf.
double relative_error(const Tensor& difference, double scale, const Tensor& whole_result);
double norm_of(const Tensor& tensor);

}  // namespace candor::ops
