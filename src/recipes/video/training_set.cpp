#include "recipes/video/training_set.h"

#include <ATen/ops/scalar_tensor.h>

#include <cmath>

#include "recipes/video/cut.h"

namespace candor::video {
namespace {

class TrainingSet final : public Dataset {
 public:
  TrainingSet(Clips clips, Spec spec, const Config& config, Generation generation)
      : clips_(std::move(clips)),
        spec_(std::move(spec)),
        crop_(config.text("train-crop")),
        always_squares_(generation == Generation::Of2018),
        least_area_(config.number("train-crop-min-scale")),
        least_ratio_(config.number("train-crop-min-ratio")),
        starts_at_random_(config.text("train-t-crop") == "random"),
        mirrors_(!config.is_on("no-hflip")),
        jitters_(config.is_on("colorjitter") && spec_.architecture.channels == 3) {
    for (int64_t i = 0; i < config.integer("n-scales"); ++i) {
      scales_.push_back(config.number("initial-scale") * std::pow(config.number("scale-step"), i));
    }
  }

  [[nodiscard]] const Clips& clips() const { return clips_; }
  [[nodiscard]] int64_t size() const override { return std::ssize(clips_); }

  [[nodiscard]] Origin origin(SampleId id) const override { return clips_[id].file_origin(); }

  [[nodiscard]] Tensors load(SampleId id, Rng rng) const override {
    const Clip& clip = clips_[id];
    const auto side = static_cast<int>(spec_.clip.size);
    const Cut cut{.starts = {starts_at_random_ ? random_start(clip.frames, spec_.clip, rng)
                                               : middle_start(clip.frames, spec_.clip)},
                  .region = draw_region(clip.shown_size(), rng),
                  .size = {side, side},
                  .mirror = mirrors_ && rng.coin()};
    const Tensor window = cut_windows(clip, spec_, cut)[0];
    if (jitters_) jitter_colours({window.data_ptr<uint8_t>(), window.nbytes()}, rng);
    return {window, at::scalar_tensor(clip.label, at::kLong)};
  }

 private:
  [[nodiscard]] media::Region draw_region(FrameSize frame, Rng& rng) const {
    constexpr std::array<std::string_view, 5> kPositions = {"c", "tl", "tr", "bl", "br"};
    if (crop_ == "random" && !always_squares_) return random_crop(frame, least_area_, least_ratio_, rng);
    if (crop_ == "center" && !always_squares_) return centre_crop(frame, spec_.clip.size);
    const double scale = scales_[rng.below(std::ssize(scales_))];
    if (crop_ != "random")
      return corner_crop(frame, scale, crop_ == "center" ? "c" : kPositions.at(rng.below(kPositions.size())));
    const double across = rng.uniform();
    return square_crop(frame, scale, across, rng.uniform());
  }

  Clips clips_;
  Spec spec_;
  std::string crop_;
  bool always_squares_;  // 2018 draws one of the scales for every kind of crop
  double least_area_;
  double least_ratio_;
  std::vector<double> scales_;
  bool starts_at_random_;
  bool mirrors_;
  bool jitters_;
};

}  // namespace

std::shared_ptr<const Dataset> training_set(Clips clips, const Spec& spec, const Config& config,
                                            Generation generation) {
  return std::make_shared<TrainingSet>(std::move(clips), spec, config, generation);
}

const Clips& clips_of(const Dataset& set) { return dynamic_cast<const TrainingSet&>(set).clips(); }

}  // namespace candor::video
