#pragma once

#include <hdf5.h>

#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "media/faults.h"

namespace candor::media {

// Owns an HDF5 identifier of any kind.
class Hdf5Id {
 public:
  explicit Hdf5Id(hid_t id = H5I_INVALID_HID) : id_(id) {}
  Hdf5Id(const Hdf5Id&) = delete;
  Hdf5Id& operator=(const Hdf5Id&) = delete;
  ~Hdf5Id() { reset(H5I_INVALID_HID); }

  void reset(hid_t id);
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

namespace hdf5 {

// Takes the lock that every call into HDF5 must hold, because the library is seldom built thread-safe.
std::unique_lock<std::recursive_mutex> enter_library();

Place place_of_set(const Path& file, const std::string& name);
Place place_of_row(const Path& file, const std::string& name, int64_t row);

// Reports the call that has just failed, in HDF5's own words.
Fault unreadable(const Place& place);

// These open read-only, and the caller owns the identifier. They throw Fault, also for data stored in another file.
hid_t open_file(const Path& path);
hid_t open_data_set(hid_t file, const std::string& name, const Place& place);

std::vector<std::string> top_level_names(hid_t file);

// Call this and the next three functions while holding enter_library()'s lock.
std::vector<int64_t> shape_of(hid_t data_set);

// With compression and unwritten chunks, a small file can declare any amount of data. These throw Fault:
// limit-exceeded, for a dataset's rows, chunks and total size, and for a selection that is too large to read at once.
void require_plausible_extent(hid_t file, hid_t data_set, const Place& place);
void require_readable_at_once(hid_t file, std::span<const int64_t> shape, const Place& place);

// Selects rows of a dataset, and calls `transfer` with the memory and file dataspaces.
void on_rows(hid_t data_set, std::span<const int64_t> shape, int64_t first, int64_t count,
             const std::function<void(hid_t memory, hid_t file)>& transfer);

// The file is written atomically. Both functions throw Fault: write-failed.
void write_whole_file(const Path& path, const std::function<void(hid_t file)>& fill);
void require_written(bool succeeded, const Path& path);

}  // namespace hdf5
}  // namespace candor::media
