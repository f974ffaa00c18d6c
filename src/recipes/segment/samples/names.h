#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "recipes/segment/samples/sample.h"

// What the path of a picture tells.
namespace candor::segment {

struct PictureName {
  std::string name;  // the path without its extension, and without the words that say "image" or "mask"
  std::string key;   // the same for an image and its mask
  std::string patient;
  bool is_mask = false;
  bool is_for_testing = false;
  Side side = Side::Unassigned;
};

// "a_mask.png" of "a_mask_1.png" or "a_mask (2).png"; else nothing.
std::optional<Path> first_mask_name(const Path& file);
bool names_masks(std::string_view folder);

// `relative` starts below the folder that the user named.
PictureName parse_name(const Path& relative);

}  // namespace candor::segment
