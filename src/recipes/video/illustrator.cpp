#include "recipes/video/illustrator.h"

#include <fmt/format.h>

#include "engine/illustrator.h"
#include "media/thumbnail.h"
#include "recipes/video/data.h"
#include "recipes/video/scoring_set.h"
#include "recipes/video/training_set.h"

namespace candor::video {
namespace {

constexpr int64_t kWindowFramesShown = 4;

class StoredClips {
 public:
  explicit StoredClips(const Config& config) : config_(config) {}

  std::optional<exhibit::Card> operator()(const Origin& place, Code code) {
    if (code == Code::LabelUnknown) return unlisted(place.sample);
    if (!listing_) listing_ = listed_by(config_);
    const std::vector<ListedClip>& clips = listing_->clips;
    // A clip may be listed twice, under two labels.
    auto clip = std::ranges::find_if(clips, [&](const ListedClip& each) {
      return each.name == place.sample && each.origin.file == place.file && each.origin.line == place.line;
    });
    if (clip == clips.end()) clip = std::ranges::find(clips, place.sample, &ListedClip::name);
    if (clip == clips.end()) return std::nullopt;
    exhibit::Card card{.figures = media::film_strip(clip->file)};
    if (clip->label != kNoLabel) card.remarks.emplace_back("label", listing_->classes.at(clip->label).value);
    return card;
  }

 private:
  static Listing listed_by(const Config& config) {
    Findings known;
    const bool is_flow = config.has("input-type") && config.text("input-type") == "flow";
    return list_named_clips(config, is_flow, config.is_on("inference"), known);
  }

  // The listing leaves out a clip whose label is unknown, so it is looked for in the class folders.
  std::optional<exhibit::Card> unlisted(const std::string& name) {
    if (!config_.has("video-path")) return std::nullopt;
    if (!on_disk_) {
      Config without_lists = config_;
      without_lists.erase("annotation-path");
      on_disk_ = listed_by(without_lists);
    }
    const std::vector<ListedClip>& clips = on_disk_->clips;
    const std::string id = name.substr(name.rfind('/') + 1);
    auto clip = std::ranges::find(clips, name, &ListedClip::name);
    if (clip == clips.end() && std::ranges::count(clips, id, &ListedClip::id) == 1)
      clip = std::ranges::find(clips, id, &ListedClip::id);
    if (clip == clips.end()) return std::nullopt;
    return exhibit::Card{.title = clip->name, .figures = media::film_strip(clip->file)};
  }

  const Config& config_;
  std::optional<Listing> listing_;
  std::optional<Listing> on_disk_;
};

class ClipIllustrator final : public Illustrator {
 public:
  [[nodiscard]] Lookup stored_samples(const Config& config) const override { return StoredClips(config); }

  [[nodiscard]] exhibit::Card loaded_sample(const Job& job, const Tensors& sample) const override {
    exhibit::Card card{.remarks = {{"label", Spec::from_json(job.start.spec).class_name(sample[1].item<int64_t>())}}};
    const Tensor& window = sample[0];
    const auto length = [&](int axis) { return static_cast<int>(window.size(axis)); };
    const int64_t shown = std::min(window.size(0), kWindowFramesShown);
    for (int64_t i = 0; i < shown; ++i) {
      const int64_t frame = i * (window.size(0) - 1) / std::max<int64_t>(shown - 1, 1);
      const media::Picture picture{window.const_data_ptr<uint8_t>() + (frame * window.stride(0)), length(2), length(1),
                                   length(3), window.stride(1)};
      card.figures.push_back(
          media::thumbnail(picture, media::kFrameSide, fmt::format("{} of {}", frame + 1, length(0))));
    }
    return card;
  }

  [[nodiscard]] exhibit::Card hard_sample(const Job& /*job*/, const ValidationSet& /*samples*/,
                                          const Json& entry) const override {
    const media::ClipFile file{entry.at("file").get<std::string>(), entry.at("storage")};
    return {.figures = media::film_strip(file, entry.at("first"), entry.at("frames")),
            .remarks = {{"label", entry.at("label")}, {"model", entry.at("answer")}}};
  }

  [[nodiscard]] std::shared_ptr<const ValidationSet> training_to_score(const Job& job, const Config& config,
                                                                       int64_t count) const override {
    Config one_window = config;
    one_window.set("n-val-samples", {.value = int64_t{1}});
    return spread_windows(spread_over(clips_of(*job.training), count), Spec::from_json(job.start.spec), one_window,
                          Generation::None);
  }
};

}  // namespace

const Illustrator& clip_illustrator() {
  static const ClipIllustrator instance;
  return instance;
}

Json balance_of(const Clips& training, const Clips& validation, const Spec& spec) {
  exhibit::Balance balance{"clips of each class"};
  for (const std::string& name : spec.classes) balance.classes.push_back({name});
  for (const Clip& clip : training) ++balance.classes.at(clip.label).training;
  for (const Clip& clip : validation) ++balance.classes.at(clip.label).validation;
  return exhibit::json_of({.balance = std::move(balance)});
}

}  // namespace candor::video
