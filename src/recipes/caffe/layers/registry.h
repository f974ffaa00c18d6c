#pragma once

#include "recipes/caffe/layers/layer.h"

namespace candor::caffe {

// Each family of layers is defined in the file of the same name.
std::vector<LayerType> activation_layers();
std::vector<LayerType> arrangement_layers();
std::vector<LayerType> convolution_layers();
std::vector<LayerType> loss_layers();
std::vector<LayerType> normalisation_layers();
std::vector<LayerType> pooling_layers();
std::vector<LayerType> recurrent_layers();
std::vector<LayerType> region_layers();
std::vector<LayerType> selection_layers();

// Returns the names in sorted order.
std::vector<std::string> layer_type_names();
const LayerType* find_layer_type(const std::string& name);
bool knows_layer_type(const std::string& name);

// Returns the finding for a layer whose type find_layer_type() does not know.
Finding unsupported_layer(const Fields& layer);

}  // namespace candor::caffe
