#pragma once

#include <ATen/Parallel.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros.h>

#include <hwy/targets.h>

#include <bit>

#include "ops/tensor.h"

// Multithreaded CPU loops over channels-last feature maps in fp32 or bf16. No result depends on the thread count.
namespace candor::ops::pixels {

// Each block of this many pixels is summed in fp32, and the blocks' sums are then added in double precision.
constexpr int64_t kBlockPixels = 256;

// These use bit operations and no branches, so that the compiler can vectorise the loops that call them.
inline float load(float value) { return value; }
inline float load(uint16_t bf16) { return std::bit_cast<float>(uint32_t{bf16} << 16U); }

inline void store(float value, float& out) { out = value; }
// Rounds to nearest, ties to even. A NaN that comes from arithmetic stays a NaN.
inline void store(float value, uint16_t& bf16) {
  const auto bits = std::bit_cast<uint32_t>(value);
  bf16 = static_cast<uint16_t>((bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U);
}

inline float zero_if(bool condition, float value) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & (static_cast<uint32_t>(condition) - 1U));
}

inline int64_t blocks_in(const Tensor& map) { return ((map.numel() / map.size(1)) + kBlockPixels - 1) / kBlockPixels; }

#if HWY_ARCH_X86_64
// Everything that `loop` calls is inlined here, and so is compiled for AVX2.
template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(const Loop& loop) {
  loop();
}
#endif

// Runs `loop` with AVX2 if the processor has it. FMA is not used, so the result is the same on every processor.
template <class Loop>
void with_wide_vectors(const Loop& loop) {
#if HWY_ARCH_X86_64
  static const bool has_avx2 = (hwy::SupportedTargets() & HWY_AVX2) != 0;
  if (has_avx2) return with_avx2(loop);
#endif
  loop();
}

// Calls `visit(element, block, offset)` for each pixel. `element` only gives the type: float, or uint16_t for bf16.
template <class Visit>
inline void for_each_pixel(const Tensor& map, const Visit& visit) {
  const int64_t channels = map.size(1);
  const int64_t size = map.numel();
  const int64_t block_size = kBlockPixels * channels;
  const bool is_bf16 = map.scalar_type() == at::kBFloat16;
  at::parallel_for(0, blocks_in(map), 1, [&](int64_t first, int64_t end) {
    with_wide_vectors([=] {
      const Visit local = visit;  // a copy, which the stores cannot alias
      for (int64_t block = first; block < end; ++block) {
        for (int64_t offset = block * block_size; offset < std::min(size, (block + 1) * block_size);
             offset += channels) {
          is_bf16 ? local(uint16_t{0}, block, offset) : local(0.0F, block, offset);
        }
      }
    });
  });
}

struct Elements {
  explicit Elements(const Tensor& map) : start(map.data_ptr()) {}

  template <class T>
  [[nodiscard]] T* from(int64_t offset) const {
    return static_cast<T*>(start) + offset;
  }

  void* start;
};

// Returns two sums for each channel, as double [2, C]. `terms(element, offset, channel, sum, sum)` adds to both.
template <class Terms>
Tensor channel_sums(const Tensor& map, const Terms& terms) {
  const int64_t channels = map.size(1);
  const Tensor sums = at::zeros({blocks_in(map), 2, channels}, at::kFloat);
  for_each_pixel(map, [=, all = sums.data_ptr<float>()](auto element, int64_t block, int64_t offset) {
    const Terms local = terms;
    const int64_t count = channels;
    float* out = all + (2 * block * count);
#pragma omp simd
    for (int64_t c = 0; c < count; ++c) local(element, offset, c, out[c], out[count + c]);
  });
  return sums.sum(0, false, at::kDouble);
}

// Returns a tensor like `map`, each of whose elements is `value(element, offset, channel)`.
template <class Value>
Tensor map_like(const Tensor& map, const Value& value) {
  Tensor result = at::empty_like(map);
  for_each_pixel(map, [=, channels = map.size(1), all = Elements(result)]<class T>(T element, int64_t, int64_t offset) {
    const Value local = value;
    const int64_t count = channels;
    T* out = all.template from<T>(offset);
#pragma omp simd
    for (int64_t c = 0; c < count; ++c) store(local(element, offset, c), out[c]);
  });
  return result;
}

}  // namespace candor::ops::pixels
