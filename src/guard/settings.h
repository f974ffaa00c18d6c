#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <atomic>

// Nothing here needs the GIL.
namespace candor::guard {

struct Settings {
  std::atomic<bool> is_active = false;
  bool is_strict = false;
  bool verifies = false;
};
inline Settings settings;

struct ThreadState {
  int depth = 0;          // above 0 inside a kernel, or inside the guard's own work
  bool is_quiet = false;  // while loading data or updating weights, only failures are looked at
};
inline thread_local ThreadState this_thread;

class Inside {
 public:
  explicit Inside(ThreadState& thread = this_thread) : thread_(thread) { ++thread_.depth; }
  ~Inside() { --thread_.depth; }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

 private:
  ThreadState& thread_;
};

// Hides the guard's own operations from itself, and from autograd, autocast, tracing and dispatch modes.
class Unwatched {
  Inside inside_;
  c10::impl::ExcludeDispatchKeyGuard excluded_{
      c10::autograd_dispatch_keyset | c10::autocast_dispatch_keyset | c10::python_ks |
      c10::DispatchKeySet({c10::DispatchKey::Tracer, c10::DispatchKey::FuncTorchDynamicLayerFrontMode})};
};

// Whether its values are simply in the memory of the CPU or a CUDA device.
inline bool is_plain(const at::Tensor& tensor) {
  using Key = c10::DispatchKey;
  constexpr c10::DispatchKeySet kWrapped({Key::Python, Key::FuncTorchGradWrapper, Key::FuncTorchBatched, Key::Batched,
                                          Key::Functionalize, Key::Conjugate, Key::Negative, Key::ZeroTensor});
  return tensor.defined() && !tensor.key_set().has_any(kWrapped) && tensor.key_set().has(Key::Dense) &&
         (tensor.is_cpu() || tensor.is_cuda()) && tensor.layout() == at::kStrided && !tensor.is_nested() &&
         tensor.has_storage() && (tensor.numel() == 0 || tensor.storage().nbytes() > 0);
}

// Whether reading it would wait for a device.
inline bool is_remote(const at::Tensor& tensor) { return !tensor.is_cpu(); }

}  // namespace candor::guard
