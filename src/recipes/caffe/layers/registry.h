#pragma once

#include <span>

#include "recipes/caffe/layers/layer.h"

namespace candor::caffe {

// Each is in the file of its name.
std::span<const LayerType> activation_layers();
std::span<const LayerType> arrangement_layers();
std::span<const LayerType> convolution_layers();
std::span<const LayerType> loss_layers();
std::span<const LayerType> normalisation_layers();
std::span<const LayerType> pooling_layers();
std::span<const LayerType> recurrent_layers();
std::span<const LayerType> region_layers();
std::span<const LayerType> selection_layers();

// In the order of their names.
std::vector<std::string> layer_type_names();
const LayerType* find_layer_type(const std::string& name);
bool knows_layer_type(const std::string& name);

// For a layer that find_layer_type() does not find.
Finding unsupported_layer(const Fields& layer);

}  // namespace candor::caffe
