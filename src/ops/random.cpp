#include "ops/random.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>

#include <span>

namespace candor::ops {
namespace {

Tensor blank(const Shape& shape) { return at::empty(shape, at::kFloat, layout_for_rank(shape.size())); }

}  // namespace

Tensor random_uniform(const Shape& shape, double low, double high, Rng rng) {
  Tensor values = blank(shape);
  for (float& value : std::span(values.data_ptr<float>(), values.numel())) {
    value = static_cast<float>(rng.uniform(low, high));
  }
  return values;
}

Tensor random_normal(const Shape& shape, double deviation, Rng rng) {
  Tensor values = blank(shape);
  // normal_ is vectorised only for contiguous tensors, so it is given a flat view.
  values.as_strided({values.numel()}, {1}).normal_(0, deviation, at::detail::createCPUGenerator(rng.bits()));
  return values;
}

Tensor random_uniform(const Shape& shape, Rng rng, at::Device device) {
  if (device.is_cpu()) return random_uniform(shape, 0, 1, rng);
  const Tensor values = at::empty(shape, at::dtype(at::kFloat).device(device), layout_for_rank(shape.size()));
  // SplitMix64 on int64 tensors. They wrap as uint64 does, but a right shift extends the sign, so that is masked off.
  const auto as_signed = [](uint64_t number) { return static_cast<int64_t>(number); };
  const auto shifted = [&](const Tensor& bits, unsigned count) {
    return bits.bitwise_right_shift(static_cast<int64_t>(count)).bitwise_and_(as_signed(UINT64_MAX >> count));
  };
  const Tensor bits = at::arange(1, values.numel() + 1, values.options().dtype(at::kLong));
  bits.mul_(as_signed(Rng::kStep)).add_(as_signed(rng.state()));
  bits.bitwise_xor_(shifted(bits, 30)).mul_(as_signed(Rng::kFirstFactor));
  bits.bitwise_xor_(shifted(bits, 27)).mul_(as_signed(Rng::kSecondFactor));
  values.as_strided({values.numel()}, {1}).copy_(shifted(bits.bitwise_xor_(shifted(bits, 31)), 11));
  return values.mul_(0x1p-53);
}

}  // namespace candor::ops
