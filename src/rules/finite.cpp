#include "rules/finite.h"

#include <cmath>
#include <cstring>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define CANDOR_WIDE_VECTORS_TOO __attribute__((target_clones("avx2", "default")))
#else
#define CANDOR_WIDE_VECTORS_TOO
#endif

namespace candor::rules {
namespace {

// The bits of a 64-bit word that hold the exponents of the numbers in it, and the lowest bit of each exponent.
struct Exponents {
  uint64_t all;
  uint64_t lowest;
};

// Only NaN and Inf have an exponent of all ones, so only for them does adding one carry into the sign bit. This is
// plain C++ and not Highway, because the guard is built on machines that have only a compiler.
CANDOR_WIDE_VECTORS_TOO bool has_full_exponent(const char* bytes, size_t size, Exponents exponents) {
  constexpr size_t kWord = sizeof(uint64_t);
  constexpr size_t kBlock = 32 * kWord;  // -O2 vectorises only loops of a fixed length.
  uint64_t carries = 0;
  const auto add = [&](const char* place, size_t count) {
    uint64_t word = 0;
    std::memcpy(&word, place, count);
    carries |= (word & exponents.all) + exponents.lowest;
  };
  size_t done = 0;
  for (; done + kBlock <= size; done += kBlock) {
    for (size_t i = 0; i < kBlock; i += kWord) add(bytes + done + i, kWord);
  }
  for (; done + kWord <= size; done += kWord) add(bytes + done, kWord);
  if (done < size) add(bytes + done, size - done);
  return (carries & (exponents.all + exponents.lowest)) != 0;
}

Exponents exponents_of(at::ScalarType type) {
  switch (type) {
    case at::kDouble:
      return {0x7FF0000000000000, 0x0010000000000000};
    case at::kFloat:
      return {0x7F8000007F800000, 0x0080000000800000};
    case at::kBFloat16:
      return {0x7F807F807F807F80, 0x0080008000800080};
    case at::kHalf:
      return {0x7C007C007C007C00, 0x0400040004000400};
    default:
      return {0, 0};
  }
}

}  // namespace

bool all_finite(const at::Tensor& tensor) {
  if (!tensor.is_floating_point() || tensor.numel() == 0) return true;
  const Exponents exponents = exponents_of(tensor.scalar_type());
  if (exponents.all == 0) return all_finite(tensor.detach().to(at::kFloat));
  if (!tensor.is_cpu()) return tensor.isfinite().all().item<bool>();
  if (!tensor.is_non_overlapping_and_dense()) return all_finite(tensor.detach().contiguous());
  return !has_full_exponent(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes(), exponents);
}

std::optional<NonFinite> find_non_finite(const at::Tensor& tensor) {
  if (!tensor.is_floating_point() || tensor.numel() == 0) return std::nullopt;
  const at::Tensor values = tensor.detach();
  if (std::isfinite(values.sum().item<double>())) return std::nullopt;  // This is the usual case, and takes one pass.
  const at::Tensor is_bad = values.isfinite().logical_not().reshape({values.dim() == 0 ? 1 : values.size(0), -1});
  const at::Tensor rows = is_bad.any(1).nonzero().flatten().cpu().contiguous();
  if (rows.numel() == 0) return std::nullopt;
  const int64_t* first = rows.data_ptr<int64_t>();
  return NonFinite{.kind = values.isnan().any().item<bool>() ? "NaN" : "Inf", .rows = {first, first + rows.numel()}};
}

}  // namespace candor::rules
