#include "recipes/caffe/definition/places.h"

#include "formats/paths.h"

namespace candor::caffe {

Path Places::find(const std::string& text) const {
  std::error_code ignored;
  if (Path path = as_on_disk(working / text); std::filesystem::exists(path, ignored)) return path;
  for (const Path& folder : others) {
    if (Path path = as_on_disk(folder / text); std::filesystem::exists(path, ignored)) return path;
  }
  return working / text;
}

Places Places::inside(const Path& file) const {
  Places places = *this;
  places.others.insert(places.others.begin(), file.parent_path());
  return places;
}

}  // namespace candor::caffe
