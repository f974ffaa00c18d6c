#pragma once

#include "formats/files.h"

namespace candor {

// A path from a file that another system wrote, as this disk spells it: Windows parts folders by backslashes, and
// macOS stores an accent apart from its letter. A name that is not UTF-8 may have been decoded, or escaped by
// with_bytes_escaped(). `path` itself if that exists, or if no other spelling does.
Path as_on_disk(const Path& path);

}  // namespace candor
