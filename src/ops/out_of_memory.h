#pragma once

#include <c10/util/Exception.h>

#include <algorithm>
#include <new>
#include <string_view>

namespace candor::ops {

// CUDA, cuBLAS and cuDNN allocate behind libtorch's back, and their refusals arrive as ordinary errors.
inline bool is_out_of_memory(const std::exception& error) {
  if (dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
      dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return true;
  }
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  if (torch_error == nullptr) return false;
  const std::string_view text = torch_error->what_without_backtrace();
  const auto signs = {"can't allocate memory", "CUDA error: out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED"};
  return std::ranges::any_of(signs, [&](const char* sign) { return text.find(sign) != std::string_view::npos; });
}

}  // namespace candor::ops
