#include "memory.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "device.h"

namespace simulated {
namespace {

constexpr uintptr_t kTag = uintptr_t{1} << 62U;

std::array<std::atomic<size_t>, kDevices> used_bytes;

void report(const Block& block, int64_t change) {
  const size_t used = used_bytes.at(block.device) += change;
  c10::reportMemoryUsageToProfiler(block.data, change, used, used, {c10::kCUDA, block.device});
}

void free_block(void* context) {
  const std::unique_ptr<Block> block(static_cast<Block*>(context));
  report(*block, -static_cast<int64_t>(block->bytes));
  c10::free_cpu(block->data);
}

class DeviceAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const c10::Device device(c10::kCUDA, current_device());
    if (bytes == 0) return {nullptr, device};
    TORCH_CHECK_WITH(OutOfMemoryError, bytes <= free_bytes(device.index()), "CUDA out of memory. Tried to allocate ",
                     bytes, " bytes.");
    auto* block = new Block{device.index(), bytes, static_cast<char*>(c10::alloc_cpu(bytes))};
    report(*block, static_cast<int64_t>(bytes));
    return {std::bit_cast<void*>(std::bit_cast<uintptr_t>(block->data) | kTag), block, free_block, device};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    std::memcpy(host_address(to), host_address(from), bytes);
  }
};

struct PinnedRanges {
  std::mutex mutex;
  std::map<const char*, size_t> sizes;
};

PinnedRanges& pinned() {
  static auto* const ranges = new PinnedRanges;
  return *ranges;
}

void free_pinned(void* data) {
  const std::scoped_lock lock(pinned().mutex);
  pinned().sizes.erase(static_cast<char*>(data));
  c10::free_cpu(data);
}

class PinnedAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* data = c10::alloc_cpu(bytes + 1);
    const std::scoped_lock lock(pinned().mutex);
    pinned().sizes[static_cast<char*>(data)] = bytes + 1;
    return {data, data, free_pinned, c10::kCPU};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override { std::memcpy(to, from, bytes); }
};

}  // namespace

c10::Allocator* device_allocator() {
  static auto* const allocator = new DeviceAllocator;
  return allocator;
}

c10::Allocator* pinned_allocator() {
  static auto* const allocator = new PinnedAllocator;
  return allocator;
}

bool is_pinned(const void* address) {
  const auto* place = static_cast<const char*>(address);
  const std::scoped_lock lock(pinned().mutex);
  auto range = pinned().sizes.upper_bound(place);
  if (range == pinned().sizes.begin()) return false;
  --range;
  return place < range->first + range->second;
}

size_t total_bytes() {
  static const char* const setting = std::getenv("SIMULATED_CUDA_BYTES");
  return setting == nullptr ? size_t{8} << 30U : std::strtoull(setting, nullptr, 10);
}

size_t free_bytes(c10::DeviceIndex device) {
  return total_bytes() - std::min<size_t>(total_bytes(), used_bytes.at(device));
}

bool is_device_address(const void* address) { return (std::bit_cast<uintptr_t>(address) & kTag) != 0; }

void* host_address(const void* address) { return std::bit_cast<void*>(std::bit_cast<uintptr_t>(address) & ~kTag); }

Block* block_of(const c10::Storage& storage) { return storage.data_ptr().cast_context<Block>(free_block); }

c10::Storage host_storage(const c10::Storage& storage) {
  const auto let_go = [](void* kept) { delete static_cast<c10::Storage*>(kept); };
  return {c10::Storage::use_byte_size_t(), storage.nbytes(),
          c10::DataPtr(host_address(storage.data()), new c10::Storage(storage), let_go, c10::kCPU),
          c10::GetDefaultCPUAllocator(), /*resizable=*/true};
}

at::Tensor laid_out_as(const at::Tensor& like, c10::Storage storage) {
  const auto key = storage.device_type() == c10::kCUDA ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU;
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKeySet(key), like.dtype());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
  tensor._set_conj(like.is_conj());
  tensor._set_neg(like.is_neg());
  return tensor;
}

at::Tensor mirror(const at::Tensor& tensor) { return laid_out_as(tensor, host_storage(tensor.storage())); }

c10::Storage device_storage(const c10::Storage& storage) {
  c10::Storage copy(c10::Storage::use_byte_size_t(), storage.nbytes(), device_allocator(), /*resizable=*/true);
  if (storage.nbytes() > 0) std::memcpy(host_address(copy.data()), storage.data(), storage.nbytes());
  return copy;
}

}  // namespace simulated
