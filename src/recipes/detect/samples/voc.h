#pragma once

#include "recipes/detect/samples/sample.h"

// Pascal VOC's folders: Annotations, JPEGImages and ImageSets/Main.
namespace candor::detect {

struct VocFolders {
  Path annotations;
  Path images;
};

// Labelling tools also write "images" for JPEGImages, or each XML file beside its image. Neither need exist.
VocFolders voc_folders(const Path& root);

// Adds the images that `list` names or, with none, all that have an annotation.
// Throws Fault: file-missing, file-unreadable or file-malformed.
void list_voc(const Path& root, const std::optional<Path>& list, Listing& listing, const Faults& faults);

// Reads `sample.annotation`. Throws Fault if the whole file is at fault.
void read_voc_annotation(Sample& sample, const Faults& faults);

}  // namespace candor::detect
