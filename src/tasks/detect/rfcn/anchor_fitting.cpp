#include "tasks/detect/rfcn/anchor_fitting.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "diag/phrases.h"
#include "tasks/detect/frame.h"
#include "tasks/detect/rfcn/anchors.h"
#include "tasks/detect/rfcn/options.h"

namespace candor::detect::rfcn {
namespace {

double quantile(std::vector<double> values, double share) {
  const auto place = values.begin() + std::llround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

double in_hundredths(double value) { return std::max(0.01, std::round(value * 100) / 100); }

template <class Visit>
void for_each_plain(const Samples& samples, const Visit& visit) {
  for (const BoxSample& sample : samples) {
    for (const Object& object : sample.objects) {
      if (object.is_plain()) visit(sample, object);
    }
  }
}

class Moments {
 public:
  void add(const Deltas& deltas) {
    ++count_;
    for (size_t i = 0; i < deltas.size(); ++i) {
      sums_[i] += deltas[i];
      squares_[i] += deltas[i] * deltas[i];
    }
  }

  [[nodiscard]] BoxCoder coder() const {
    constexpr double kLeastDeviation = 0.02;  // boxes that are all alike would have none
    BoxCoder coder = BoxCoder::usual();
    for (size_t i = 0; count_ > 0 && i < sums_.size(); ++i) {
      coder.mean[i] = sums_[i] / count_;
      coder.deviation[i] = std::sqrt(
          std::max((squares_[i] / count_) - (coder.mean[i] * coder.mean[i]), kLeastDeviation * kLeastDeviation));
    }
    return coder;
  }

 private:
  Deltas sums_ = {}, squares_ = {};
  double count_ = 0;
};

// Counts the plain objects for which `is_missed` is true.
struct Misses {
  template <class IsMissed>
  Misses(const Samples& samples, const IsMissed& is_missed) {
    for_each_plain(samples, [&](const BoxSample& sample, const Object& object) {
      ++all;
      if (!is_missed(sample, object) || count++ > 0) return;
      where = sample.origin_at(object.box_at);
      first = object.box;
    });
  }

  [[nodiscard]] double share() const { return static_cast<double>(count) / static_cast<double>(all); }
  [[nodiscard]] Finding finding(std::string_view by) const {
    return {.code = Code::ObjectsUnmatched,
            .where = where,
            .message = fmt::format("no {} can match {} of the {} ({:.1f}%), such as this one of {:g}x{:g} pixels", by,
                                   count, counted(all, "object"), 100 * share(), first.width(), first.height())};
  }

  int64_t all = 0, count = 0;
  Origin where;
  Box first;
};

}  // namespace

void fit_anchors(Spec& spec, const Samples& training) {
  std::vector<double> sizes;
  std::vector<double> ratios;
  std::map<int, std::vector<double>> sizes_by_class;
  for_each_plain(training, [&](const BoxSample& sample, const Object& object) {
    const Box box = Frame::of(sample.size, spec.scale, spec.max_size).place(object.box);
    sizes.push_back(std::sqrt(box.area()) / kStride);
    ratios.push_back(box.height() / box.width());
    sizes_by_class[object.label].push_back(sizes.back());
  });
  const double usual = quantile(ratios, 0.5);
  spec.anchor_ratios = {in_hundredths(std::min(quantile(ratios, 0.08), usual / 1.4)), in_hundredths(usual),
                        in_hundredths(std::max(quantile(ratios, 0.92), usual * 1.4))};

  double low = std::min(quantile(sizes, 0.03), quantile(sizes, 0.5) / 1.25);
  double high = std::max(quantile(sizes, 0.97), quantile(sizes, 0.5) * 1.25);
  for (const auto& [label, own] : sizes_by_class) {  // a rare class counts in the score as much as any
    low = std::min(low, quantile(own, 0.5));
    high = std::max(high, quantile(own, 0.5));
  }
  const int count = std::clamp(1 + static_cast<int>(std::ceil(std::log2(high / low))), 3, 7);
  spec.anchor_scales.clear();
  for (int i = 0; i < count; ++i)
    spec.anchor_scales.push_back(in_hundredths(low * std::pow(high / low, i / (count - 1.0))));
}

double fitted_min_size(const Samples& training) {
  std::vector<double> sides;
  for_each_plain(training, [&](const BoxSample&, const Object& object) {
    sides.push_back(std::min(object.box.width(), object.box.height()));
  });
  return std::min(ProposalSpec().min_size, std::floor(quantile(sides, 0.01) / 2));
}

BoxCoder measured_rpn_coder(Spec spec, const Samples& training) {
  constexpr size_t kEnoughImages = 2000;
  spec.rpn_coder = {};
  Moments moments;
  for (size_t i = 0; i < training.size(); i += 1 + (training.size() / kEnoughImages)) {
    const Frame frame = Frame::of(training[i].size, spec.scale, spec.max_size);
    std::vector<Object> objects = training[i].objects;
    for (Object& object : objects) object.box = frame.place(object.box);
    for (const AnchorTarget& target : sample_anchors(objects, frame.size, spec, Rng(i))) {
      if (target.is_object) moments.add(target.deltas);
    }
  }
  return moments.coder();
}

BoxCoder measured_head_coder(const Spec& spec, const Samples& training) {
  Moments moments;
  for_each_plain(training, [&](const BoxSample& sample, const Object& object) {
    for (const Box& box : sample.proposed_boxes()) {
      if (iou(box, object.box) >= spec.regions.foreground_overlap) moments.add(BoxCoder().encode(box, object.box));
    }
  });
  return moments.coder();
}

double check_anchors(const Spec& spec, const Samples& training, const Config& config, Findings& findings) {
  constexpr double kWorthAWarning = 0.05;
  const std::vector<Box> anchors = anchors_of(spec);
  const double least = spec.testing.min_size;
  const Misses misses(training, [&](const BoxSample& sample, const Object& object) {
    const Frame frame = Frame::of(sample.size, spec.scale, spec.max_size);
    const Box& box = object.box;
    const double by_least_proposal = box.area() / (std::max(box.width(), least) * std::max(box.height(), least));
    return by_least_proposal <= 0.5 ||
           best_anchor_overlap(frame.place(box), anchors, frame.size) < spec.anchors.background_overlap;
  });
  if (misses.count == 0) return 0;
  Finding finding = misses.finding("anchor");
  finding.cause = fmt::format(
      "at a short side of {}, anchors are {:.0f} to {:.0f} pixels across, {} apart, and must lie inside the image; "
      "proposals under {:g} of the image's own pixels are dropped",
      spec.scale, kStride * std::ranges::min(spec.anchor_scales), kStride * std::ranges::max(spec.anchor_scales),
      kStride, least);
  finding.fix = "if the objects are small, raise --scale";
  for (const OptionInfo& option :
       std::initializer_list<OptionInfo>{opt::kAnchorScales, opt::kAnchorRatios, opt::kMinSize}) {
    if (!config.is_explicit(option)) continue;
    finding.related.push_back({config.origin(option), "is not fitted to the boxes"});
    finding.fix =
        "leave out the flags of the anchors, so that they are fitted; if the objects are small, raise --scale";
  }
  if (misses.share() < kWorthAWarning) finding.severity = Severity::Note;
  findings.add(finding);
  return misses.share();
}

void check_given_proposals(const Spec& spec, const Samples& training, const Config& config, Findings& findings) {
  const Misses misses(training, [&](const BoxSample& sample, const Object& object) {
    return std::ranges::none_of(sample.proposed_boxes(), [&](const Box& box) {
      return iou(box, object.box) >= spec.regions.foreground_overlap;
    });
  });
  if (misses.share() <= 0.5) return;
  Finding finding = misses.finding("proposal");
  finding.fix = "see that the images are in the set's order, and the columns x1, y1, x2, y2 in the image's own pixels";
  finding.related = {{config.file_origin(opt::kProposals), "holds the proposals"}};
  findings.add(finding);
}

}  // namespace candor::detect::rfcn
