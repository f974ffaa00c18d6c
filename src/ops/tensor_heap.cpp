#include "ops/tensor_heap.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <c10/util/Exception.h>
#include <sys/mman.h>

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>
#include <new>
#include <set>
#include <unordered_map>

#include "diag/phrases.h"

namespace candor::ops {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kSmallestBlockBytes = 64 * size_t{1024};
constexpr size_t kLargestReservationBytes = size_t{1} << 40U;

thread_local bool serves_this_thread = false;

size_t whole_pages(size_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }

// A best-fit allocator with coalescing. It reserves one address range, and fills it from the start.
class Heap {
 public:
  Heap() {
    // Under `ulimit -v` the reservation may fail, and then every allocation goes to malloc.
    for (size_t bytes = kLargestReservationBytes; bytes >= kLargestReservationBytes / 16; bytes /= 2) {
      void* range = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (range == MAP_FAILED) continue;
      ::madvise(range, bytes, MADV_HUGEPAGE);
      ::madvise(range, bytes, MADV_DONTDUMP);
      base_ = static_cast<char*>(range);
      capacity_ = bytes;
      break;
    }
  }

  // Allocates a block. Returns null if the address range is used up.
  void* take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    size_t offset = top_;
    if (const auto best = gaps_by_size_.lower_bound({bytes, 0}); best != gaps_by_size_.end()) {
      const auto [gap_bytes, gap_offset] = *best;
      offset = gap_offset;
      remove_gap(gap_offset);
      if (gap_bytes > bytes) add_gap(offset + bytes, gap_bytes - bytes);
    } else {
      TORCH_CHECK_WITH(OutOfMemoryError, bytes <= limit_ - std::min(limit_, top_), "a tensor of ",
                       bytes_text(static_cast<int64_t>(bytes)), " does not fit in the memory that is left");
      if (bytes > capacity_ - top_) return nullptr;
      top_ += bytes;
      highest_ = std::max(highest_, top_);
    }
    blocks_[offset] = bytes;
    return base_ + offset;
  }

  [[nodiscard]] bool owns(const void* block) const { return block >= base_ && block < base_ + capacity_; }

  // Frees a block, and returns its size.
  size_t give_back(void* block) {
    const std::scoped_lock lock(mutex_);
    size_t begin = static_cast<char*>(block) - base_;
    const size_t bytes = blocks_.extract(begin).mapped();
    size_t end = begin + bytes;
    if (gaps_.contains(end)) end += remove_gap(end);
    if (auto before = gaps_.lower_bound(begin); before != gaps_.begin()) {
      --before;
      if (before->first + before->second == begin) begin -= remove_gap(before->first);
    }
    if (end == top_) {
      top_ = begin;
    } else {
      add_gap(begin, end - begin);
    }
    return bytes;
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [offset, bytes] : gaps_) ::madvise(base_ + offset, bytes, MADV_DONTNEED);
    if (highest_ > top_) ::madvise(base_ + top_, highest_ - top_, MADV_DONTNEED);
    highest_ = top_;
  }

  void set_limit(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    limit_ = bytes;
  }

  size_t highest() {
    const std::scoped_lock lock(mutex_);
    return highest_;
  }

 private:
  void add_gap(size_t offset, size_t bytes) {
    gaps_[offset] = bytes;
    gaps_by_size_.emplace(bytes, offset);
  }

  size_t remove_gap(size_t offset) {
    const size_t bytes = gaps_.extract(offset).mapped();
    gaps_by_size_.erase({bytes, offset});
    return bytes;
  }

  std::mutex mutex_;
  char* base_ = nullptr;
  size_t capacity_ = 0;
  size_t top_ = 0;
  size_t highest_ = 0;
  size_t limit_ = std::numeric_limits<size_t>::max();
  std::unordered_map<size_t, size_t> blocks_;
  std::map<size_t, size_t> gaps_;
  std::set<std::pair<size_t, size_t>> gaps_by_size_;
};

// The heap is never destroyed, since tensors in static storage may be freed later.
Heap& heap() {
  static auto* const instance = new Heap;
  return *instance;
}

void report(void* block, int64_t bytes) { c10::reportMemoryUsageToProfiler(block, bytes, 0, 0, c10::kCPU); }

void free_block(void* block) {
  if (heap().owns(block)) {
    report(block, -static_cast<int64_t>(heap().give_back(block)));
  } else {
    c10::free_cpu(block);
  }
}

class HeapAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* block = serves_this_thread && bytes >= kSmallestBlockBytes ? heap().take(whole_pages(bytes)) : nullptr;
    if (block == nullptr) {
      block = c10::alloc_cpu(bytes);
    } else {
      report(block, static_cast<int64_t>(whole_pages(bytes)));
    }
    return {block, block, free_block, c10::kCPU};
  }
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return free_block; }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

}  // namespace

void use_tensor_heap() {
  static auto* const allocator = new HeapAllocator;
  c10::SetCPUAllocator(allocator, 1);
  serves_this_thread = true;
}

void limit_tensor_heap(int64_t bytes) { heap().set_limit(static_cast<size_t>(std::max<int64_t>(bytes, 0))); }

int64_t tensor_heap_bytes() { return static_cast<int64_t>(heap().highest()); }

void release_tensor_heap() { heap().release(); }

// CUDA, cuBLAS and cuDNN allocate outside libtorch's allocator, so their failures are recognised by their messages.
bool is_out_of_memory(const std::exception& error) {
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
