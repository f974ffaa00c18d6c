#pragma once

#include <chrono>

// libtorch ships ProcessGroupGloo.hpp, but not the headers of Gloo that it includes. These five declare what it names.
// None of their classes may be instantiated.
namespace gloo {

class Context {
 public:
  void setTimeout(std::chrono::milliseconds timeout);  // NOLINT(readability-identifier-naming)
};

}  // namespace gloo
