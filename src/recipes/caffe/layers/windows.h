#pragma once

#include "recipes/caffe/layers/layer.h"

namespace candor::caffe {

// A convolution's or a pooling's window on `map`, in any of the three ways to write one. If `size` is given, the
// kernel's fields are not read. Throws Fault.
ops::Window read_window(const LayerSpec& spec, const Fields& param, const Shape& map,
                        const std::optional<Shape>& size = {});
// A convolution's.
ops::Window read_dilated_window(const LayerSpec& spec, const Fields& param, const Shape& map);

// Throws Fault: input-too-small, unless each length of `output` is positive.
void require_output(const LayerSpec& spec, const Fields& param, const ops::Window& window, const Shape& map,
                    const Shape& output);

}  // namespace candor::caffe
