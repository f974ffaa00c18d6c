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

// Calls into HDF5, which is seldom built for threads, take turns.
std::unique_lock<std::recursive_mutex> enter_library();

// "HDF5 says: ...", of the call that has just failed.
std::string last_cause();
Fault unreadable(const Place& place);

// For reading. The caller owns what they return. They throw Fault, also for data that lies in another file.
hid_t open_file(const Path& path);
hid_t open_data_set(hid_t file, const std::string& name, const Place& place);

std::vector<std::string> top_level_names(hid_t file);

// Selects rows of a data set, and calls `transfer` with the spaces of the memory and of the file.
void on_rows(hid_t data_set, std::span<const int64_t> shape, int64_t first, int64_t count,
             const std::function<void(hid_t memory, hid_t file)>& transfer);

// The file appears whole or not at all. Both throw Fault: write-failed.
void write_whole_file(const Path& path, const std::function<void(hid_t file)>& fill);
void require_written(bool succeeded, const Path& path);

}  // namespace hdf5
}  // namespace candor::media
