#pragma once

#include <c10/util/intrusive_ptr.h>

#include <chrono>
#include <string>

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace candor::ranks {

// Makes a ProcessGroupGloo on the network interface `interface`, or at `address` if `interface` is empty.
c10::intrusive_ptr<c10d::Backend> make_gloo_backend(const c10::intrusive_ptr<c10d::Store>& store, int rank, int count,
                                                    const std::string& interface, const std::string& address,
                                                    std::chrono::milliseconds timeout);

using MakeGroup = c10::intrusive_ptr<c10d::Backend> (*)(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                                        int count, std::chrono::milliseconds timeout);

// Returns null in a build without NCCL. Gloo then carries GPU tensors too, through host memory.
MakeGroup nccl_maker();

}  // namespace candor::ranks
