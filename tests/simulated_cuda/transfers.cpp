// Making tensors on a device, and copying to and from it.
#include <ATen/EmptyTensor.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <cstring>

#include "device.h"
#include "memory.h"

namespace simulated {
namespace {

constexpr c10::DispatchKeySet kOnDevice(c10::DispatchKey::CUDA);

at::Tensor empty(c10::IntArrayRef sizes, std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                 std::optional<at::Device> device, std::optional<bool> /*is_pinned*/,
                 std::optional<at::MemoryFormat> format) {
  const c10::DeviceGuard on_its_device(device.value_or(c10::kCUDA));
  return at::detail::empty_generic(sizes, device_allocator(), kOnDevice, c10::dtype_or_default(type), format);
}

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides, std::optional<at::ScalarType> type,
                         std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                         std::optional<bool> /*is_pinned*/) {
  const c10::DeviceGuard on_its_device(device.value_or(c10::kCUDA));
  return at::detail::empty_strided_generic(sizes, strides, device_allocator(), kOnDevice, c10::dtype_or_default(type));
}

at::Tensor& set_storage(at::Tensor& self, c10::Storage storage, int64_t offset, c10::IntArrayRef sizes,
                        c10::IntArrayRef strides) {
  c10::TensorImpl& tensor = *self.unsafeGetTensorImpl();
  tensor.set_storage_keep_dtype(std::move(storage));
  strides.empty() ? tensor.set_sizes_contiguous(sizes) : tensor.set_sizes_and_strides(sizes, strides);
  tensor.set_storage_offset(offset);
  return self;
}

at::Tensor& set_whole_storage(at::Tensor& self, c10::Storage storage) {
  const auto count = static_cast<int64_t>(storage.nbytes() / self.itemsize());
  return set_storage(self, std::move(storage), 0, {count}, {});
}

at::Tensor& set_tensor(at::Tensor& self, const at::Tensor& source) {
  return set_storage(self, source.storage(), source.storage_offset(), source.sizes(), source.strides());
}

void copy_now_and_in_turn(const at::Tensor& to, const at::Tensor& from) {
  const Task task = [to, from] {
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    to.copy_(from);
    return true;
  };
  task();
  if (Launch::is_early()) queue(task);
}

// As cudaMemcpyAsync does, it returns early only for pinned memory, which then holds garbage until the next wait.
void download(const at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  const bool returns_early = non_blocking && is_pinned(to.storage().data());
  if (!returns_early) wait_for_stream("download", from.device().index());
  const Launch launch("download", "copy", from.device().index());
  launch.reads(from.storage());
  const at::Tensor target = laid_out_as(to, to.storage());
  if (!returns_early) return copy_now_and_in_turn(target, mirror(from));
  const at::Tensor on_its_way = target.clone();
  copy_now_and_in_turn(on_its_way, mirror(from));
  if (to.is_non_overlapping_and_dense()) std::memset(to.data_ptr(), 0x7F, to.nbytes());
  on_arrival([target, on_its_way] { target.copy_(on_its_way); });
}

void upload(const at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  if (!non_blocking) wait_for_stream("upload", to.device().index());
  const Launch launch("upload", "copy", to.device().index());
  launch.writes(to.storage());
  copy_now_and_in_turn(mirror(to), Launch::is_early() ? from.clone() : from);
}

at::Tensor& copy(at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  if (to.numel() == 0) return to;
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  if (to.is_cpu()) {
    download(to, from, non_blocking);
  } else if (from.is_cpu()) {
    upload(to, from, non_blocking);
  } else {
    // Between devices, libtorch orders the copy after the current streams of both.
    const auto lock = lock_devices();
    clock_of(current_stream(to.device().index())).join(clock_of(current_stream(from.device().index())));
    const Launch launch("kernel", "copy", to.device().index());
    launch.reads(from.storage());
    launch.writes(to.storage());
    copy_now_and_in_turn(mirror(to), mirror(from));
  }
  return to;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("set_.source_Storage", set_whole_storage);
  library.impl("set_.source_Storage_storage_offset", set_storage);
  library.impl("set_.source_Tensor", set_tensor);
  library.impl("copy_", copy);
  library.impl("record_stream", [](at::Tensor& /*tensor*/, c10::Stream /*stream*/) {});
}

}  // namespace simulated
