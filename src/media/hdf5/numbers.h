#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/array.h"
#include "formats/files.h"

namespace candor::media {

// An HDF5 file whose datasets, of any rank, are read as floats. It is thread-safe, and its functions throw Fault.
class NumberFile {
 public:
  virtual ~NumberFile() = default;

  // Returns the paths of all the datasets, such as "data/conv1/0".
  [[nodiscard]] virtual std::vector<std::string> names() const = 0;
  [[nodiscard]] virtual std::vector<int64_t> shape(const std::string& name) const = 0;
  [[nodiscard]] virtual Array read(const std::string& name) const = 0;
  [[nodiscard]] virtual Array read_rows(const std::string& name, int64_t first, int64_t count) const = 0;
  [[nodiscard]] virtual int64_t read_integer(const std::string& name) const = 0;
  [[nodiscard]] virtual std::string read_text(const std::string& name) const = 0;
};

std::shared_ptr<const NumberFile> open_numbers(const Path& path);

// The keys are dataset paths. Missing groups are created.
struct NumbersToWrite {
  std::map<std::string, Array> arrays;
  std::map<std::string, int> integers;
  std::map<std::string, std::string> texts;
};

// Writes the file atomically. Throws Fault: write-failed or feature-missing.
void write_numbers(const Path& path, const NumbersToWrite& contents);

}  // namespace candor::media
