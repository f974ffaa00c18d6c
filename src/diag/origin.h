#pragma once

#include <string>

namespace candor {

// The location of a value or a fault. Empty and zero fields do not apply.
struct Origin {
  std::string file;  // as the user spelt it
  int line = 0;      // from 1
  int column = 0;    // from 1, in characters
  int length = 0;    // characters to underline
  std::string sample;
  std::string layer;
  std::string flag;
  int rank = -1;  // -1 unless the run is distributed

  [[nodiscard]] Origin with_sample(std::string name) const {
    Origin copy = *this;
    copy.sample = std::move(name);
    return copy;
  }
};

template <class T>
struct Sourced {
  T value{};
  Origin origin;
};

}  // namespace candor
