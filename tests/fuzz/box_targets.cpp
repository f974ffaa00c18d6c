#include <algorithm>

#include "data/readers/boxes/reader.h"
#include "fuzz/targets.h"

namespace candor::fuzz {

// Only the set "listed" is read, since the other keys of data.yaml could name any folder of the machine.
void yolo(std::string_view bytes) {
  const auto next_file = [&](const char* name) {
    const std::string_view part = bytes.substr(0, bytes.find('\f'));
    bytes.remove_prefix(std::min(part.size() + 1, bytes.size()));
    return written(name, part);
  };
  written("yolo/images/a.png", "");
  next_file("yolo/labels/a.txt");
  const Path root = next_file("yolo/data.yaml").parent_path();
  const Path list = next_file("yolo/listed.txt");

  const detect::BoxReader& reader = detect::kYoloReader;
  reader.recognise(root);
  reader.find_set(root, "train");
  const detect::BoxSets sets = reader.find_set(root, "listed");
  const bool reads_list =
      !sets.empty() && read_file(root / "data.yaml").find("listed") == std::string::npos && sets[0].file == list;
  Findings findings;
  detect::Listing listing;
  reader.read({.path = root}, reads_list ? sets[0] : detect::BoxSet{root}, listing, {findings});
  for (detect::BoxSample& sample : listing.samples) {
    sample.set_size({640, 480});
    for (const detect::Object& object : sample.objects) {
      require(std::isfinite(object.box.area()) && object.box.width() >= 0 && object.box.height() >= 0,
              "a box is finite and not inverted");
      require(object.box_at.line > 0, "a box has its line");
    }
  }
  for (const Finding& finding : findings.all()) {
    if (severity_of(finding) == Severity::Error) throw Fault(finding);
  }
}

}  // namespace candor::fuzz
