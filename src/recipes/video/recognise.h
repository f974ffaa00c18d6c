#pragma once

#include <optional>

#include "diag/origin.h"
#include "nn/parameters.h"
#include "recipes/video/spec.h"

// What tensors say about the model that they came from.
namespace candor::video {

// Throws Fault: weights-mismatch, which says what the file holds instead.
Architecture recognise_architecture(const nn::NamedTensors& tensors, const Origin& file);

// The first convolution's weights.
Tensor stem_weight(const nn::NamedTensors& tensors);

// The standard deviation of the inputs that the weights were trained on, to a factor of two or so.
// Nothing if the first batch norm has never seen any.
std::optional<double> estimate_input_spread(const nn::NamedTensors& tensors);

}  // namespace candor::video
