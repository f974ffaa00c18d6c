#pragma once

#include <functional>
#include <optional>

#include "ops/kernel.h"

namespace candor::ops {

// Runs `call` by `route` on seeded random operands, forward and backward, and compares each result with the
// kernel's reference in double precision on the CPU. `after_run` is called between the two.
std::vector<Discrepancy> compare_with_reference(const Call& call, Route route,
                                                const std::function<void()>& after_run = {});

// What that shows to be wrong with the route, as "its output is not finite"; empty if nothing is.
std::string fault_of(const Call& call, Route route, const std::function<void()>& after_run = {});

// The largest error that rounding explains.
double tolerance(at::ScalarType type);

struct Verdict {
  std::optional<Route> route;  // the fastest one that is right
  std::string fault;           // of the first route tried; empty if it was right
};

// Tries the routes in order, from `first`.
Verdict verify(const Call& call, Route first, const std::function<std::string(Route)>& fault_of_route);

// Emulated bf16 is much slower than fp32 in some kernels.
Route first_library_route(const Call& call, bool has_native_bf16);
Route first_route(const Call& call, bool has_native_bf16);

// |difference| / scale, and infinite if `whole_result` is not all finite.
double relative_error(const Tensor& difference, double scale, const Tensor& whole_result);
double norm_of(const Tensor& tensor);

}  // namespace candor::ops
