#include "media/faults.h"
#include "media/lmdb/records.h"

namespace candor::media {

Records read_lmdb(const Path& path) { throw needs_library(path, "LMDB"); }

}  // namespace candor::media
