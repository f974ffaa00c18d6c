#pragma once

#include "formats/files.h"
#include "nn/parameters.h"

namespace candor::detect {

// The blobs of Caffe's ResNets and of py-R-FCN's layers, named as here, and for pixels in RGB order.
// Throws Fault, as weights::read_caffemodel() does.
nn::NamedTensors read_caffe_weights(const Path& path);

}  // namespace candor::detect
