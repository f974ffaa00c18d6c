#include "ranks/backends.h"

namespace candor::ranks {

MakeGroup nccl_maker() { return nullptr; }

}  // namespace candor::ranks
