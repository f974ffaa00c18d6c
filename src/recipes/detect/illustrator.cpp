#include "recipes/detect/illustrator.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/illustrator.h"
#include "media/photo.h"
#include "media/thumbnail.h"
#include "recipes/detect/batch.h"
#include "recipes/detect/datasets.h"
#include "recipes/detect/samples/sets.h"
#include "recipes/detect/scores.h"

namespace candor::detect {
namespace {

exhibit::Mark mark_of(const Box& box, const media::Picture& picture, std::string kind, std::string text) {
  const auto share = [](double pixels, int length) {
    return std::isfinite(pixels) ? std::round(std::clamp(pixels / length, -100.0, 100.0) * 1e4) / 1e4 : 0;
  };
  return {std::move(kind),
          std::move(text),
          {share(box.x1, picture.width), share(box.y1, picture.height), share(box.x2 + 1, picture.width),
           share(box.y2 + 1, picture.height)}};
}

const char* kind_of(const Object& object) { return object.is_plain() ? "label" : "ignored"; }

exhibit::Figure labelled(const media::Picture& picture, std::span<const Object> objects, const Spec& spec) {
  exhibit::Figure figure = media::thumbnail(picture, media::kStillSide);
  for (const Object& object : objects)
    figure.marks.push_back(mark_of(object.box, picture, kind_of(object), spec.classes.at(object.label - 1)));
  return figure;
}

// The canvas, with the padding that the model sees too.
media::Image image_from(const Tensor& pixels, const Spec& spec) {
  const auto [mean, gain] = PixelScale::of(spec);
  media::Image image;
  image.reshape(static_cast<int>(pixels.size(1)), static_cast<int>(pixels.size(0)), 3);
  const float* in = pixels.const_data_ptr<float>();
  for (int y = 0; y < pixels.size(0); ++y) {
    for (int64_t i = 0; i < 3 * pixels.size(1); ++i)
      image.row(y)[i] = static_cast<uint8_t>(std::lrint((*in++ / gain.at(i % 3)) + mean.at(i % 3)));
  }
  return image;
}

class StoredImages {
 public:
  explicit StoredImages(const Config& config) : config_(config) {}

  std::optional<exhibit::Card> operator()(const Origin& place, Code /*code*/) {
    // A finding may be placed in a list of images, or in no file.
    const Sample* sample = find(place, /*is_in_file=*/true);
    if (sample == nullptr) sample = find(place, /*is_in_file=*/false);
    if (sample == nullptr) return std::nullopt;
    const media::Photo photo = media::read_photo(sample->image, 3);
    const media::Picture picture = photo.image.picture();
    exhibit::Figure figure =
        media::thumbnail(picture, media::kStillSide, fmt::format("{}x{}", picture.width, picture.height));
    const auto is_meant = [&](Spot spot) {
      return place.file == sample->annotation && place.line > 0 && spot.line == place.line &&
             spot.column == place.column;
    };
    for (const Object& object : sample->objects) {
      const bool is_at_fault = is_meant(object.box_spot) || is_meant(object.name_spot);
      figure.marks.push_back(mark_of(object.box, picture, is_at_fault ? "fault" : kind_of(object), object.name));
    }
    return exhibit::Card{.figures = {std::move(figure)}};
  }

 private:
  const Sample* find(const Origin& place, bool is_in_file) {
    const Sample* sample = find_in("train-set", training_, place, is_in_file);
    return sample != nullptr || !config_.has("val-set") ? sample : find_in("val-set", validation_, place, is_in_file);
  }

  const Sample* find_in(std::string_view set, std::optional<Samples>& samples, const Origin& place,
                        bool is_in_file) const {
    if (Findings known; !samples) samples = list_sets(config_, set, {known}).samples;
    const auto found = std::ranges::find_if(*samples, [&](const Sample& sample) {
      return sample.name == place.sample &&
             (!is_in_file || sample.annotation == place.file || sample.image.string() == place.file);
    });
    return found == samples->end() ? nullptr : &*found;
  }

  const Config& config_;
  std::optional<Samples> training_;
  std::optional<Samples> validation_;
};

class BoxIllustrator final : public Illustrator {
 public:
  [[nodiscard]] Lookup stored_samples(const Config& config) const override { return StoredImages(config); }

  [[nodiscard]] exhibit::Card loaded_sample(const Job& job, const Tensors& sample) const override {
    const Spec spec = Spec::from_json(job.start.spec);
    const media::Image image = image_from(sample[kPixels], spec);
    exhibit::Figure figure = labelled(image.picture(), objects_from(sample[kObjects]), spec);
    figure.caption = fmt::format("{}x{}", image.picture().width, image.picture().height);
    return {.figures = {std::move(figure)}};
  }

  [[nodiscard]] exhibit::Card hard_sample(const Job& job, const ValidationSet& samples,
                                          const Json& entry) const override {
    const Spec spec = Spec::from_json(job.start.spec);
    const Sample& sample = samples_of(samples).at(entry.at("id"));
    const media::Photo photo = media::read_photo(sample.image, 3);
    const media::Picture picture = photo.image.picture();
    exhibit::Figure truth = labelled(picture, sample.objects, spec);
    truth.caption = "labels";
    exhibit::Figure answer{truth.image, truth.width, truth.height,
                           fmt::format("model, with scores from {}", kLeastScoreShown)};
    for (const Json& found : entry.at("found"))
      answer.marks.push_back(mark_of({found[0], found[1], found[2], found[3]}, picture, "answer", found[4]));
    return {.figures = {std::move(truth), std::move(answer)}};
  }

  [[nodiscard]] std::shared_ptr<const ValidationSet> training_to_score(const Job& job, const Config& /*config*/,
                                                                       int64_t count) const override {
    return answering_set(spread_over(samples_of(*job.training), count), Spec::from_json(job.start.spec), scoreboard);
  }
};

}  // namespace

const Illustrator& box_illustrator() {
  static const BoxIllustrator instance;
  return instance;
}

Json balance_of(const Samples& training, const Samples& validation, const Spec& spec) {
  exhibit::Balance balance{"objects of each class"};
  for (const std::string& name : spec.classes) balance.classes.push_back({name});
  const auto count = [&](const Samples& samples, double exhibit::ClassCount::* side) {
    for (const Sample& sample : samples) {
      for (const Object& object : sample.objects) balance.classes.at(object.label - 1).*side += object.is_plain();
    }
  };
  count(training, &exhibit::ClassCount::training);
  count(validation, &exhibit::ClassCount::validation);
  return exhibit::json_of({.balance = std::move(balance)});
}

}  // namespace candor::detect
