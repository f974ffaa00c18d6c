#include "recipes/detect/datasets.h"

#include <fmt/format.h>

#include "recipes/detect/batch.h"

namespace candor::detect {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Box, x1, y1, x2, y2)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Detection, box, score, label)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Answer, proposals, detections, loss, is_finite)

namespace {

template <class Base>
class ImageSet : public Base {
 public:
  ImageSet(Samples samples, Spec spec)
      : samples_(std::move(samples)), spec_(std::move(spec)), capacity_(Capacity::of(samples_)) {}

  [[nodiscard]] const Samples& samples() const { return samples_; }
  [[nodiscard]] int64_t size() const override { return std::ssize(samples_); }
  [[nodiscard]] Origin origin(SampleId id) const override { return samples_[id].origin(); }
  [[nodiscard]] Tensors collate(const std::vector<Tensors>& samples) const override { return collate_samples(samples); }

 protected:
  Samples samples_;
  Spec spec_;
  Capacity capacity_;
};

class TrainingImages final : public ImageSet<Dataset> {
 public:
  TrainingImages(Samples samples, const Spec& spec, const Config& config)
      : ImageSet(std::move(samples), spec), scales_(training_scales(spec, config)), mirrors_(!config.is_on("no-flip")) {
    const auto area = [&](const Sample& sample) { return int64_t{canvas_of(sample).width} * canvas_of(sample).height; };
    const Size largest = canvas_of(*std::ranges::max_element(samples_, {}, area));
    is_largest_wide_ = largest.width >= largest.height;
  }

  [[nodiscard]] Tensors load(SampleId id, Rng rng) const override {
    const int64_t scale = scales_[rng.below(std::ssize(scales_))];
    const bool is_mirrored = rng.coin() && mirrors_;
    return load_sample(samples_[id], spec_, scale, is_mirrored, capacity_, rng.fork("anchors"));
  }

  // Upright and wide images meet only where both are at their smallest, since a batch's canvas must hold them all.
  [[nodiscard]] int64_t cost(SampleId id) const override {
    const Size canvas = canvas_of(samples_[id]);
    const int64_t area = int64_t{canvas.width} * canvas.height;
    return (canvas.width >= canvas.height) == is_largest_wide_ ? area : -area;
  }

 private:
  [[nodiscard]] Size canvas_of(const Sample& sample) const {
    return Frame::of(sample.size, std::ranges::max(scales_), spec_).canvas;
  }

  std::vector<int64_t> scales_;
  bool mirrors_;
  bool is_largest_wide_ = true;
};

class Answering final : public Evaluator {
 public:
  Answering(const Samples& samples, const Spec& spec, const Model& model, const nn::StepContext& context,
            std::unique_ptr<Collector> collector)
      : samples_(samples), spec_(spec), model_(model), context_(context), collector_(std::move(collector)) {}

  void add(const Batch& batch) override { count(samples_[batch.ids.front()], answer_to(batch), has_given(batch)); }
  [[nodiscard]] bool is_shareable() const override { return true; }

  Json hand_over(const Batch& batch, bool /*is_last*/) override {
    return {batch.ids.front(), answer_to(batch), has_given(batch)};
  }

  void take_over(const Json& handed) override { count(samples_[handed[0]], handed[1], handed[2]); }

  Evaluation finish() override {
    Evaluation evaluation = collector_->finish();
    evaluation.findings = findings_.all();
    return evaluation;
  }

 private:
  static bool has_given(const Batch& batch) { return batch.tensors[kGiven].size(1) > 0; }

  [[nodiscard]] Answer answer_to(const Batch& batch) const {
    return answer_for(samples_[batch.ids.front()], batch.tensors, model_, spec_, context_);
  }

  void count(const Sample& sample, const Answer& answer, bool proposals_are_given) {
    if (!answer.is_finite) {
      findings_.add_grouped("", non_finite_output(sample.origin()));
    } else if (answer.proposals.empty() && !proposals_are_given) {
      findings_.add_grouped(
          "", {.code = Code::NoProposals,
               .where = sample.origin(),
               .message = fmt::format("the RPN has no proposal for '{}'", sample.name),
               .cause = fmt::format("each of its boxes has a side under {:g} pixels", spec_.testing.min_size),
               .fix = "lower --min-size",
               .severity = Severity::Warning});
    }
    collector_->add(sample, answer);
  }

  const Samples& samples_;
  const Spec& spec_;
  const Model& model_;
  const nn::StepContext& context_;
  std::unique_ptr<Collector> collector_;
  Findings findings_;
};

class AnsweredImages final : public ImageSet<ValidationSet> {
 public:
  AnsweredImages(Samples samples, const Spec& spec, MakeCollector make_collector)
      : ImageSet(std::move(samples), spec), make_collector_(std::move(make_collector)) {}

  [[nodiscard]] int64_t batch_size() const override { return 1; }
  [[nodiscard]] Tensors load(SampleId id, Rng rng) const override {
    return load_sample(samples_[id], spec_, spec_.scale, false, capacity_, rng);
  }
  [[nodiscard]] std::unique_ptr<Evaluator> evaluator(const Model& model,
                                                     const nn::StepContext& context) const override {
    return std::make_unique<Answering>(samples_, spec_, model, context, make_collector_(spec_));
  }

 private:
  MakeCollector make_collector_;
};

}  // namespace

std::vector<int64_t> training_scales(const Spec& spec, const Config& config) {
  return config.has("train-scales") ? config.integers("train-scales") : std::vector{spec.scale};
}

std::shared_ptr<const Dataset> training_set(Samples samples, const Spec& spec, const Config& config) {
  return std::make_shared<TrainingImages>(std::move(samples), spec, config);
}

std::shared_ptr<const ValidationSet> answering_set(Samples samples, const Spec& spec, MakeCollector make_collector) {
  return std::make_shared<AnsweredImages>(std::move(samples), spec, std::move(make_collector));
}

const Samples& samples_of(const Dataset& set) {
  const auto* training = dynamic_cast<const TrainingImages*>(&set);
  return training != nullptr ? training->samples() : dynamic_cast<const AnsweredImages&>(set).samples();
}

}  // namespace candor::detect
