#include "engine/device_graph.h"

namespace candor {

std::unique_ptr<DeviceGraph> make_cuda_graph() { return nullptr; }

}  // namespace candor
