#pragma once

#include <c10/util/intrusive_ptr.h>

#include <chrono>

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace candor::ranks {

using MakeGroup = c10::intrusive_ptr<c10d::Backend> (*)(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                                        int count, std::chrono::milliseconds timeout);

// Null if this candor was built without NCCL. Gloo then carries a GPU's tensors too, through the host.
MakeGroup nccl_maker();

}  // namespace candor::ranks
