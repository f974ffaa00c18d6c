#pragma once

#include <optional>
#include <span>

#include "data/readers/clips/listing.h"
#include "data/readers/layout.h"

namespace candor::classify {

// Lists images with their classes. Nothing here decodes one.

struct ImageRequest {
  Sourced<Path> data;
  bool with_test = false;  // else the images of a test split are not returned
  bool skip_bad = false;
};

// One format of labelled images.
struct ImageReader {
  // Takes a quick look at a file or a folder, and returns nothing if it is not in this format.
  std::optional<Layout> (*recognise)(const Path& data);
  // Whether this reader is the one for what --data names.
  bool (*takes)(const Path& data);
  // Reports each bad sample and carries on. Throws Fault if the data can't be read at all.
  Listing (*read)(const ImageRequest& request, Findings& findings);
};

extern const ImageReader kClassFolders;  // CLASS/image.jpg, or train/CLASS/image.jpg beside val/ or test/
extern const ImageReader kImageTable;    // a CSV file of paths and labels

std::optional<Layout> recognise_images(const Path& data);
Listing list_images(const ImageRequest& request, Findings& findings);
// The images that an input of `predict` names: a file, or all below a folder. Throws Fault.
std::vector<ListedClip> images_at(const Path& input, Findings& findings);

// For the readers: an image with its class by name. The class is empty if it has none.
struct LabelledImage {
  Sample sample;
  Path file;
  Sourced<std::string> label;
};
// The classes are those of the training images, in natural order. Other classes are reported.
Listing listing_of(std::vector<LabelledImage> images, const ImageRequest& request, Findings& findings);

}  // namespace candor::classify
