#pragma once

#include <hdf5.h>

#include <cstdint>
#include <string>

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

// A data set that is a list of byte strings, of variable or fixed length, and not empty. Calls into HDF5, which is
// seldom built for threads, take turns.
class ByteRows {
 public:
  ByteRows(Path path, std::string name);

  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] std::string read(int64_t row) const;
  [[nodiscard]] Place place_of(int64_t row) const;

 private:
  void open_file();
  void open_data_set();
  void read_layout();
  [[nodiscard]] Place place() const;

  Path path_;
  std::string name_;
  Hdf5Id file_;
  Hdf5Id data_set_;
  Hdf5Id row_type_;
  size_t fixed_bytes_ = 0;  // 0 if rows vary in length
  int64_t size_ = 0;
};

}  // namespace candor::media
