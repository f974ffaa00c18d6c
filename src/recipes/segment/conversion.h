#pragma once

#include "data/masks/gather.h"

// Writes the Torch7 U-Net's two HDF5 files. Neither writes anything once an error has been found. Both throw Fault.
namespace candor::segment {

// Writes the training images and masks to --train-output.
void write_training_file(const Data& data, const DataRequest& request);
// Writes the images of --test to --test-output.
void write_test_file(const DataRequest& request);

}  // namespace candor::segment
