#pragma once

#include "recipes/caffe/layers/layer.h"

namespace candor::caffe {

// These read a window from kernel_size, kernel_h and kernel_w, or kernel_shape. They throw Fault.
ops::Window read_pooling_window(const LayerSpec& spec);
// Reads a convolution's window for the spatial size `map`, including its dilation.
ops::Window read_dilated_window(const LayerSpec& spec, const Fields& param, const Shape& map);

// Throws Fault: input-too-small, unless each length of `output` is positive.
void require_output(const LayerSpec& spec, const Fields& param, const ops::Window& window, const Shape& map,
                    const Shape& output);

}  // namespace candor::caffe
