#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

// Tensors across the ranks, on c10d: Gloo carries those of the CPU, and NCCL those of a GPU. See ranks.h for the order
// of calls and what they throw. The tensors must be contiguous, and are changed in place.
namespace candor::ranks {

// On a GPU these only queue the work, behind that of the current stream.
void sum(const at::Tensor& tensor);
void take_largest(const at::Tensor& tensor);
void take_first(const at::Tensor& tensor);

// Returns what waits for the sum. These travel apart, so that a small sum never queues behind a large one.
std::function<void()> start_large_sum(const at::Tensor& tensor);

// Waits for what was queued on a GPU. Unlike a read of the device, this notices a rank that is lost.
void wait_for_device();

}  // namespace candor::ranks
