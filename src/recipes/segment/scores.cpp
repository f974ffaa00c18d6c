#include "recipes/segment/scores.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/interval.h"
#include "engine/tallies.h"
#include "recipes/segment/overlay.h"
#include "recipes/segment/samples/split.h"

namespace candor::segment {
namespace {

// Of one class in one image.
struct Overlap {
  double shared = 0;
  double both = 0;  // the sizes of the two masks, added

  [[nodiscard]] double dice() const { return both == 0 ? 1 : 2 * shared / both; }
  [[nodiscard]] double iou() const { return both == 0 ? 1 : shared / (both - shared); }
};

// For each class, the summed Dice of masks that never have it, and of masks that are all of it.
class Baselines {
 public:
  explicit Baselines(const Spec& spec) : spec_(spec), empty_(spec.classes), full_(spec.classes) {}

  void add(const Sample& sample) {
    const std::vector<int64_t> pixels = spec_.legend.pixels_by_class(sample.mask, spec_.classes);
    const double total = std::accumulate(pixels.begin(), pixels.end(), 0.0);
    for (size_t label = 0; label < pixels.size(); ++label) {
      const auto own = static_cast<double>(pixels[label]);
      empty_[label] += Overlap{0, own}.dice();
      full_[label] += Overlap{own, own + total}.dice();
    }
    ++images_;
  }

  [[nodiscard]] double of_class(int label) const { return std::max(empty_[label], full_[label]) / images_; }

  [[nodiscard]] double overall() const {
    double gain = 0;
    for (int label = 1; label < spec_.classes; ++label) gain = std::max(gain, full_[label] - empty_[label]);
    return std::accumulate(empty_.begin() + 1, empty_.end(), gain) / images_ / (spec_.classes - 1);
  }

 private:
  const Spec& spec_;
  std::vector<double> empty_;
  std::vector<double> full_;
  double images_ = 0;
};

double loss_of(const Planes& probabilities, const Grid& truth, const Spec& spec) {
  double entropy = 0;
  double labelled = 0;
  std::vector<Overlap> overlaps(spec.classes);
  for (size_t i = 0; i < truth.cells.size(); ++i) {
    const int32_t label = truth.cells[i];
    if (label == kIgnored) continue;
    const float probability = probabilities.plane(label)[i];
    entropy -= spec.class_weights[label] * std::log(std::max(probability, std::numeric_limits<float>::min()));
    ++labelled;
    overlaps[label].shared += probability;
    ++overlaps[label].both;
    for (int other = 1; other < spec.classes; ++other) overlaps[other].both += probabilities.plane(other)[i];
  }
  double dice = 0;
  for (const Overlap& overlap : std::span(overlaps).subspan(1))
    dice += ((2 * overlap.shared) + kDiceSmoothing) / (overlap.both + kDiceSmoothing);
  return (entropy / std::max(labelled, 1.0)) + (spec.dice_weight * (1 - (dice / (spec.classes - 1))));
}

class Scoreboard final : public Collector {
 public:
  explicit Scoreboard(const Spec& spec) : spec_(spec), baselines_(spec), sums_(spec.classes) {}

  void add(const Sample& sample, const Answer& answer, const Truth& truth) override {
    take_over(sample, hand_over(answer, truth));
  }

  [[nodiscard]] bool is_shareable() const override { return true; }

  // Null if the answer is not finite.
  [[nodiscard]] Json hand_over(const Answer& answer, const Truth& truth) const override {
    if (answer.classes.cells.empty()) return {};
    const int64_t classes = spec_.classes;
    std::vector<int64_t> pixels(classes * classes);
    for (size_t i = 0; const int32_t label : truth.at_own_size.cells) {
      const int32_t given = answer.classes.cells[i++];
      if (label != kIgnored) ++pixels[(label * classes) + given];
    }
    Json handed = {{"loss", loss_of(answer.probabilities, truth.at_input_size, spec_)},
                   {"answer", miniature_of(answer.classes)},
                   {"confusion", Json::array()}};
    std::vector<Overlap> overlaps(classes);
    for (int64_t i = 0; i < std::ssize(pixels); ++i) {
      if (pixels[i] == 0) continue;
      const auto [label, given] = std::div(i, classes);
      const auto count = static_cast<double>(pixels[i]);
      overlaps[label].both += count;
      overlaps[given].both += count;
      overlaps[label].shared += given == label ? count : 0;
      handed["confusion"].push_back({label, given, pixels[i]});
    }
    for (const Overlap& overlap : overlaps) {
      handed["dice"].push_back(overlap.dice());
      handed["iou"].push_back(overlap.iou());
    }
    return handed;
  }

  void take_over(const Sample& sample, const Json& handed) override {
    ++images_;
    baselines_.add(sample);
    for (size_t label = 0; const int64_t pixels : spec_.legend.pixels_by_class(sample.mask, spec_.classes))
      sums_[label++].holders += pixels > 0 ? 1 : 0;
    if (handed.is_null()) {
      if (findings_.empty()) findings_.push_back(non_finite_output(sample.image_origin()));
      loss_ = std::numeric_limits<double>::quiet_NaN();
      dice_.add(sample.image.digest, 0);
      return;
    }
    loss_ += handed.at("loss").get<double>();
    const std::vector<double> dice = handed.at("dice");
    const double mean_dice = std::accumulate(dice.begin() + 1, dice.end(), 0.0) / (spec_.classes - 1);
    dice_.add(group_of(sample), mean_dice);
    confusion_.add_cells(handed.at("confusion"));
    if (Json* entry = hardest_.offer(handed.at("loss"), sample.image_origin())) {
      entry->update({{"id", static_cast<int64_t>(images_) - 1}, {"answer", handed.at("answer")}, {"dice", mean_dice}});
    }
    for (size_t label = 0; label < sums_.size(); ++label) {
      sums_[label].dice += handed.at("dice")[label].get<double>();
      sums_[label].iou += handed.at("iou")[label].get<double>();
    }
  }

  Evaluation finish() override {
    Evaluation evaluation{.findings = findings_};
    Sums foreground;
    for (int label = 1; label < spec_.classes; ++label) {
      const Sums& sums = sums_[label];
      evaluation.by_class.push_back({{"name", spec_.class_name(label)},
                                     {"samples", sums.holders},
                                     {"dice", sums.dice / images_},
                                     {"iou", sums.iou / images_},
                                     {"baseline", baselines_.of_class(label)}});
      foreground.dice += sums.dice;
      foreground.iou += sums.iou;
    }
    const auto mean = [&](double sum) { return sum / images_ / (spec_.classes - 1); };
    evaluation.metrics = {{"dice", mean(foreground.dice)}, {"iou", mean(foreground.iou)}, {"loss", loss_ / images_}};
    evaluation.interval["dice"] = share_interval(dice_.estimate());
    exhibit::Confusion confusion{.unit = "pixels", .cells = confusion_.cells()};
    for (int label = 0; label < spec_.classes; ++label) confusion.names.push_back(spec_.class_name(label));
    evaluation.exhibits = hardest_.beside({.confusion = std::move(confusion)});
    return evaluation;
  }

 private:
  struct Sums {
    double dice = 0;
    double iou = 0;
    int64_t holders = 0;
  };

  const Spec& spec_;
  Baselines baselines_;
  std::vector<Sums> sums_;
  ConfusionCounts confusion_;
  Hardest hardest_;
  GroupedMean dice_;
  double loss_ = 0;
  double images_ = 0;
  std::vector<Finding> findings_;
};

}  // namespace

std::unique_ptr<Collector> scoreboard(const Spec& spec) { return std::make_unique<Scoreboard>(spec); }

Json baseline_of(const Samples& samples, const Spec& spec) {
  Baselines baselines(spec);
  for (const Sample& sample : samples) baselines.add(sample);
  return {{"dice", baselines.overall()}};
}

}  // namespace candor::segment
