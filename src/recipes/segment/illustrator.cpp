#include "recipes/segment/illustrator.h"

#include <fmt/format.h>

#include <set>

#include "diag/phrases.h"
#include "engine/illustrator.h"
#include "media/thumbnail.h"
#include "recipes/segment/data.h"
#include "recipes/segment/datasets.h"
#include "recipes/segment/overlay.h"
#include "recipes/segment/samples/listing.h"
#include "recipes/segment/scores.h"

namespace candor::segment {
namespace {

constexpr size_t kMostValuesNamed = 8;

exhibit::Figure panel(const media::Image& image, std::string caption) {
  return media::thumbnail(image.picture(), kPanelSide, std::move(caption));
}

// Shrunk first, so that the edges stay sharp.
exhibit::Figure overlaid(const media::Image& image, const Grid& classes, std::string caption) {
  media::Image small = media::shrunk(image.picture(), kPanelSide);
  lay_over(small, sampled(classes, small.picture().height, small.picture().width));
  return panel(small, std::move(caption));
}

void name_classes(const std::set<int32_t>& labels, const Spec& spec, exhibit::Card& card) {
  for (const int32_t label : labels) {
    if (label != 0) card.legend.emplace_back(tint_of(label), label < 0 ? "ignored" : "class " + spec.class_name(label));
  }
}

// Masks often hold only 0, 1 and 2, which would all look black.
media::Image as_stored(const Source& source, bool is_mask = false) {
  media::Raster raster = source.read();
  const bool has_bytes = raster.depth == media::Depth::Bytes;
  const Planes planes = colours_of(std::move(raster));
  const auto [least, most] = media::range_of(planes.values);
  return media::shades_of(planes, has_bytes ? 0 : least, has_bytes && !is_mask ? 255 : most);
}

std::string with_size(std::string_view what, const media::Image& image) {
  return fmt::format("{}, {}x{}", what, image.picture().width, image.picture().height);
}

// Gives each value that is named a class, the lowest 0, and all the others one more. It is shrunk so that the rarest
// value wins, since one stray pixel may be the whole fault.
Grid classes_by_value(const Grid& values, bool is_smeared, exhibit::Card& card) {
  std::map<int32_t, int64_t> counts;
  for (const int32_t value : values.cells) ++counts[value];
  std::map<int32_t, int32_t> labels;
  std::vector<int64_t> sizes;
  for (const auto& [value, count] : counts) {
    const bool is_an_end = value == counts.begin()->first || value == counts.rbegin()->first;
    const bool is_plain = is_smeared || counts.size() > kMostValuesNamed ? 10 * count > std::ssize(values.cells) : true;
    if (!is_an_end && !is_plain) continue;
    const auto label = labels[value] = static_cast<int32_t>(sizes.size());
    sizes.push_back(count);
    if (label > 0)
      card.legend.emplace_back(tint_of(label), "value " + value_name(value) + ": " + counted(count, "pixel"));
  }
  const auto others = static_cast<int32_t>(sizes.size());
  sizes.push_back(0);
  if (counts.size() > labels.size())
    card.legend.emplace_back(tint_of(others), counted(std::ssize(counts) - std::ssize(labels), "other value"));

  const auto [width, height] = media::fitted(values.width, values.height, kPanelSide);
  Grid classes{height, width, std::vector<int32_t>(int64_t{height} * width, kIgnored)};
  for (int64_t i = 0; const int32_t value : values.cells) {
    const int32_t label = labels.contains(value) ? labels.at(value) : others;
    int32_t& cell =
        classes.cells[(i / values.width * height / values.height * width) + (i % values.width * width / values.width)];
    if (cell == kIgnored || sizes[label] < sizes[cell]) cell = label;
    ++i;
  }
  return classes;
}

exhibit::Card stored_pair(const Sample& sample, Code code) {
  exhibit::Card card{.title = sample.name};
  const media::Image image = as_stored(sample.image_source);
  card.figures.push_back(panel(image, with_size("image", image)));
  try {
    const media::Image mask = as_stored(*sample.mask_source, /*is_mask=*/true);
    card.figures.push_back(panel(mask, with_size("mask", mask)));
    const bool fits = mask.picture().width == image.picture().width && mask.picture().height == image.picture().height;
    if (!fits || code == Code::MaskSwapped || code == Code::SampleNonFinite || code == Code::ChannelMismatch)
      return card;
    const Grid values = values_of(sample.mask_source->read(), std::nullopt);
    card.figures.push_back(overlaid(image, classes_by_value(values, code == Code::MaskSmeared, card), "overlaid"));
  } catch (const Fault& fault) {
    card.figures.push_back({.caption = fault.what()});
  }
  return card;
}

class StoredPairs {
 public:
  explicit StoredPairs(const Config& config) : config_(config) {}

  std::optional<exhibit::Card> operator()(const Origin& place, Code code) {
    if (code == Code::SampleUnpaired || code == Code::SampleAmbiguous)
      return exhibit::Card{.figures = {panel(as_stored({place.file}), "")}};
    if (Findings known; !samples_) {
      const auto masks = config_.has("masks") ? std::optional(Path(config_.text("masks"))) : std::nullopt;
      Pairs pairs = list_pairs(data_origin(config_).file, masks, false, known);
      samples_ = std::move(pairs.samples);
      std::ranges::move(pairs.test, std::back_inserter(*samples_));
    }
    const auto found = std::ranges::find_if(*samples_, [&](const Sample& sample) {
      // A finding about two samples names both.
      return (place.sample == sample.name || place.sample.starts_with(sample.name + " / ")) &&
             (place.file.empty() || sample.image_origin().file == place.file ||
              sample.mask_origin().file == place.file);
    });
    return found == samples_->end() ? std::nullopt : std::optional(stored_pair(*found, code));
  }

 private:
  const Config& config_;
  std::optional<Samples> samples_;
};

class MaskIllustrator final : public Illustrator {
 public:
  [[nodiscard]] Lookup stored_samples(const Config& config) const override { return StoredPairs(config); }

  [[nodiscard]] exhibit::Card loaded_sample(const Job& job, const Tensors& sample) const override {
    const media::Image image = media::shades_of(planes_of(sample[0]), 0, 1);
    const Grid classes = grid_of(sample[1].to(at::kShort));
    exhibit::Card card{.figures = {panel(image, with_size("image", image)), overlaid(image, classes, "mask")}};
    name_classes({classes.cells.begin(), classes.cells.end()}, Spec::from_json(job.start.spec), card);
    return card;
  }

  [[nodiscard]] exhibit::Card hard_sample(const Job& job, const ValidationSet& samples,
                                          const Json& entry) const override {
    const Spec spec = Spec::from_json(job.start.spec);
    const Sample& sample = samples_of(samples).at(entry.at("id"));
    const media::Image image = media::shades_of(read_image(sample, sample.image.channels, spec.pixels), 0, 1);
    const Grid truth = spec.legend.read(sample);
    const Grid answer = grid_from_miniature(entry.at("answer").get<std::vector<int32_t>>());

    exhibit::Card card{.figures = {overlaid(image, truth, "mask"), overlaid(image, answer, "model")},
                       .remarks = {{"Dice", fmt::format("{:.3f}", entry.at("dice").get<double>())}}};
    std::set<int32_t> labels(truth.cells.begin(), truth.cells.end());
    labels.insert(answer.cells.begin(), answer.cells.end());
    name_classes(labels, spec, card);
    return card;
  }

  [[nodiscard]] std::shared_ptr<const ValidationSet> training_to_score(const Job& job, const Config& config,
                                                                       int64_t count) const override {
    return answering_set(spread_over(samples_of(*job.training), count), Spec::from_json(job.start.spec), config, 1,
                         scoreboard);
  }
};

}  // namespace

const Illustrator& mask_illustrator() {
  static const MaskIllustrator instance;
  return instance;
}

Json balance_of(const Samples& training, const Samples& validation, const Spec& spec) {
  exhibit::Balance balance{"pixels of each class, by its value in the masks"};
  for (int label = 0; label < spec.classes; ++label) balance.classes.push_back({spec.class_name(label)});
  const auto count = [&](const Samples& samples, double exhibit::ClassCount::* side) {
    for (const Sample& sample : samples) {
      for (size_t label = 0; const int64_t pixels : spec.legend.pixels_by_class(sample.mask, spec.classes))
        balance.classes[label++].*side += static_cast<double>(pixels);
    }
  };
  count(training, &exhibit::ClassCount::training);
  count(validation, &exhibit::ClassCount::validation);
  return exhibit::json_of({.balance = std::move(balance)});
}

}  // namespace candor::segment
