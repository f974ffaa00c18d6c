#pragma once

#include <cstdint>
#include <string>

#include "media/hdf5/library.h"

namespace candor::media {

// A data set that is a list of byte strings, of variable or fixed length, and not empty.
class ByteRows {
 public:
  ByteRows(Path path, std::string name);

  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] std::string read(int64_t row) const;
  [[nodiscard]] Place place_of(int64_t row) const;

 private:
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
