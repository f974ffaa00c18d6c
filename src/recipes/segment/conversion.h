#pragma once

#include "recipes/segment/data.h"

// Writes the Torch7 U-Net's two HDF5 files. Neither writes anything once an error has been found. Both throw Fault.
namespace candor::segment {

// To --train-output.
void write_training_file(const Data& data, const DataRequest& request);
// The images of --test, to --test-output.
void write_test_file(const DataRequest& request);

}  // namespace candor::segment
