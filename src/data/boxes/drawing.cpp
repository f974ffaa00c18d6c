#include "data/boxes/drawing.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "data/boxes/options.h"
#include "data/boxes/sets.h"
#include "media/decoded_image.h"
#include "media/thumbnail.h"

namespace candor::detect {
namespace {

class StoredImages {
 public:
  explicit StoredImages(const Config& config) : config_(config) {}

  std::optional<exhibit::Card> operator()(const Origin& place, Code /*code*/) {
    const BoxSample* sample = find(place);
    if (sample == nullptr) return std::nullopt;
    const media::DecodedImage photo = media::read_image_file(sample->image, 3);
    const media::ImageView picture = photo.image.view();
    exhibit::Figure figure =
        media::thumbnail(picture, media::kStillSide, fmt::format("{}x{}", picture.width, picture.height));
    const auto is_meant = [&](TextPosition position) {
      return place.file == sample->annotation && place.line > 0 && position.line == place.line &&
             position.column == place.column;
    };
    BoxSample sized = *sample;
    sized.set_size({picture.width, picture.height});
    for (const Object& object : sized.objects) {
      const bool is_at_fault = is_meant(object.box_at) || is_meant(object.name_at);
      figure.marks.push_back(box_mark(object.box, picture, is_at_fault ? "fault" : mark_kind(object), object.name));
    }
    return exhibit::Card{.figures = {std::move(figure)}};
  }

 private:
  const BoxSample* find(const Origin& place) {
    // A finding may be placed in a list of images, or in no file.
    for (const bool is_in_file : {true, false}) {
      for (const TextOption& set : {opt::kTrainSet, opt::kValSet}) {
        if (set == opt::kValSet && !config_.has(set)) continue;
        for (const BoxSample& sample : samples_of(set)) {
          if (sample.name != place.sample) continue;
          if (!is_in_file || sample.annotation == place.file || sample.image.string() == place.file) return &sample;
        }
      }
    }
    return nullptr;
  }

  const Samples& samples_of(const TextOption& set) {
    if (Findings known; !listed_.contains(set.name))
      listed_.emplace(set.name, list_sets(source_of(config_), config_, set, {known}).samples);
    return listed_.at(set.name);
  }

  const Config& config_;
  std::map<std::string_view, Samples> listed_;
};

}  // namespace

exhibit::Mark box_mark(const Box& box, const media::ImageView& picture, std::string kind, std::string text) {
  const auto share = [](double pixels, int length) {
    return std::isfinite(pixels) ? std::round(std::clamp(pixels / length, -100.0, 100.0) * 1e4) / 1e4 : 0;
  };
  return {std::move(kind),
          std::move(text),
          {share(box.x1, picture.width), share(box.y1, picture.height), share(box.x2 + 1, picture.width),
           share(box.y2 + 1, picture.height)}};
}

StoredImageDrawer stored_image_drawer(const Config& config) { return StoredImages(config); }

}  // namespace candor::detect
