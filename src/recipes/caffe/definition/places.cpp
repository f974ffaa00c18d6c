#include "recipes/caffe/definition/places.h"

#include <algorithm>

namespace candor::caffe {

Path Places::find(const std::string& text) const {
  std::string forward = text;
  std::ranges::replace(forward, '\\', '/');  // as a list from Windows has them
  std::error_code ignored;
  for (const std::string& spelling : {text, forward}) {
    if (std::filesystem::exists(working / spelling, ignored)) return working / spelling;
    for (const Path& folder : others) {
      if (std::filesystem::exists(folder / spelling, ignored)) return folder / spelling;
    }
  }
  return working / text;
}

Places Places::inside(const Path& file) const {
  Places places = *this;
  places.others.insert(places.others.begin(), file.parent_path());
  return places;
}

}  // namespace candor::caffe
