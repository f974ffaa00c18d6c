#pragma once

#include "media/hdf5/library.h"

// Compression and chunks that were never written let a small HDF5 file declare any amount of data.
// Call these inside the library's lock. They throw Fault: limit-exceeded.
namespace candor::media::hdf5 {

// Its rows, its chunks and its whole size.
void require_plausible_extent(hid_t file, hid_t data_set, const Place& place);
// For a part of it that is to be held in memory.
void require_readable_at_once(hid_t file, std::span<const int64_t> shape, const Place& place);

}  // namespace candor::media::hdf5
