#include "media/hdf5/arrays.h"
#include "media/hdf5/numbers.h"
#include "media/stills.h"

namespace candor::media {

std::string hdf5_version() { return ""; }

std::unique_ptr<Stills> open_hdf5(const Path& path) { throw needs_library(path, "HDF5"); }

std::unique_ptr<Stills> open_hdf5_flow(const Path& path) { throw needs_library(path, "HDF5"); }

std::shared_ptr<const ArrayFile> open_arrays(const Path& path) { throw needs_library(path, "HDF5"); }

void write_arrays(const Path& path, std::span<const ArrayToWrite> /*arrays*/) { throw needs_library(path, "HDF5"); }

std::shared_ptr<const NumberFile> open_numbers(const Path& path) { throw needs_library(path, "HDF5"); }

void write_numbers(const Path& path, const NumbersToWrite& /*contents*/) { throw needs_library(path, "HDF5"); }

}  // namespace candor::media
