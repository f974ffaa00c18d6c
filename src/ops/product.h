#pragma once

#include "ops/tensor.h"

// Products of fp32 matrices on the CPU, for sizes that change at every step. The same code serves every size, so
// nothing is generated or chosen by shape, and each sum is taken in one order, whatever the rows or the threads.
// `in_bf16` rounds the factors to bf16 as they are read; sums stay fp32. A factor may be a transposed view.
namespace candor::ops {

// [M, K] by [K, N], with no gradient.
Tensor product(const Tensor& left, const Tensor& right, bool in_bf16);

// A right factor, laid out once for many products.
class PackedFactor {
 public:
  PackedFactor(const Tensor& right, bool in_bf16);

  // Puts the product in the contiguous `sums` or, with `adds`, adds it to them.
  void multiply(const Tensor& left, const Tensor& sums, bool adds) const;

 private:
  Tensor panels_;
  bool in_bf16_;
};

// `rows` [M, K] by the transpose of `weight` [N, K], plus `bias` [N]. Differentiable.
Tensor affine(const Tensor& rows, const Tensor& weight, const Tensor& bias, bool in_bf16);

}  // namespace candor::ops
