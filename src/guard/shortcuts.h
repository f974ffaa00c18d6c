#pragma once

#include <torch/library.h>

#include <optional>

namespace candor::guard {

// Boxing a call costs about as much as a small kernel. So the commonest operators also get a typed kernel, which goes
// straight on when there is nothing to record, and else calls `boxed`. Empty for any other operator.
std::optional<torch::CppFunction> shortcut_for(const c10::OperatorHandle& handle, const c10::BoxedKernel& boxed);

}  // namespace candor::guard
