// This is the only source of the library that sees stubs/, which redeclares Gloo's classes. It is compiled alone.
#include "ranks/backends.h"

#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

namespace candor::ranks {

c10::intrusive_ptr<c10d::Backend> make_gloo_backend(const c10::intrusive_ptr<c10d::Store>& store, int rank, int count,
                                                    const std::string& interface, const std::string& address,
                                                    std::chrono::milliseconds timeout) {
  using Gloo = c10d::ProcessGroupGloo;
  auto options = Gloo::Options::create(timeout);
  options->devices.push_back(interface.empty() ? Gloo::createDeviceForHostname(address)
                                               : Gloo::createDeviceForInterface(interface));
  return c10::make_intrusive<Gloo>(store, rank, count, options);
}

}  // namespace candor::ranks
