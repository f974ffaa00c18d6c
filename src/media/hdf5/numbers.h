#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/array.h"
#include "formats/files.h"

namespace candor::media {

// An HDF5 file's data sets of any rank, read as floats. Any thread may call it. Its functions throw Fault.
class NumberFile {
 public:
  virtual ~NumberFile() = default;

  // The paths of all the data sets, as "data/conv1/0".
  [[nodiscard]] virtual std::vector<std::string> names() const = 0;
  [[nodiscard]] virtual std::vector<int64_t> shape(const std::string& name) const = 0;
  [[nodiscard]] virtual Array read(const std::string& name) const = 0;
  [[nodiscard]] virtual Array read_rows(const std::string& name, int64_t first, int64_t count) const = 0;
  [[nodiscard]] virtual int64_t read_integer(const std::string& name) const = 0;
  [[nodiscard]] virtual std::string read_text(const std::string& name) const = 0;
};

std::shared_ptr<const NumberFile> open_numbers(const Path& path);

// By path. The groups on the way are made.
struct NumbersToWrite {
  std::map<std::string, Array> arrays;
  std::map<std::string, int> integers;
  std::map<std::string, std::string> texts;
};

// The file appears whole or not at all. Throws Fault: write-failed or feature-missing.
void write_numbers(const Path& path, const NumbersToWrite& contents);

}  // namespace candor::media
