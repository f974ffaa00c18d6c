#pragma once

#include "data/readers/layout.h"
#include "formats/files.h"

namespace candor::classify {

// Whether a folder holds the frames of one clip, as opposed to separate photos. It decodes a few of them.
bool is_frame_folder(const Path& folder);
// Whether the folder's name is one that image datasets use for their images, masks or labels.
bool is_named_for_stills(const Path& folder);

// Detects class folders of clips, or annotations with the clips beside them. Throws Fault: layout-unknown.
std::optional<Layout> recognise_clips(const Path& path);

}  // namespace candor::classify
