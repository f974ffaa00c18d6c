#pragma once

#include "ops/tensor.h"

// CPU matrix products in fp32, for sizes that change at every step. One kernel serves all sizes, with no JIT or choice
// by shape, and the order of summation does not depend on the number of rows or threads. `in_bf16` rounds the operands
// to bf16 as they are read, but accumulates in fp32. An operand may be a transposed view.
namespace candor::ops {

// Multiplies [M, K] by [K, N]. It is not differentiable.
Tensor product(const Tensor& left, const Tensor& right, bool in_bf16);

// A right-hand matrix that is packed once and reused for many products.
class PackedFactor {
 public:
  PackedFactor(const Tensor& right, bool in_bf16);

  // Writes the product to `sums`, which must be contiguous. With `adds`, it accumulates instead.
  void multiply(const Tensor& left, const Tensor& sums, bool adds) const;

 private:
  Tensor panels_;
  bool in_bf16_;
};

// Computes rows * weight' + bias, for `rows` [M, K], `weight` [N, K] and `bias` [N]. It is differentiable.
Tensor affine(const Tensor& rows, const Tensor& weight, const Tensor& bias, bool in_bf16);

}  // namespace candor::ops
