#include "recipes/segment/datasets.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/stack.h>

#include <algorithm>

#include "engine/shares.h"
#include "ops/pixelwise.h"
#include "recipes/segment/choices.h"
#include "recipes/segment/samples/warp.h"
#include "recipes/segment/window_store.h"

namespace candor::segment {
namespace {

// An image of more windows is worth storing once it is decoded.
constexpr int64_t kMostWindowsDecodedAgain = 2;

Tensor tensor_of(const Planes& planes) {
  Tensor tensor = at::empty({planes.channels, planes.height, planes.width}, at::kFloat);
  std::ranges::copy(planes.values, tensor.data_ptr<float>());
  return tensor;
}

template <class Element>
Tensor tensor_of(const Grid& grid) {
  Tensor tensor = at::empty({grid.height, grid.width}, c10::CppTypeToScalarType<Element>::value);
  std::ranges::copy(grid.cells, tensor.data_ptr<Element>());
  return tensor;
}

class TrainingSet final : public Dataset {
 public:
  TrainingSet(Samples samples, Spec spec, const Config& config)
      : samples_(std::move(samples)),
        spec_(std::move(spec)),
        augmentation_{!config.is_on("no-hflip"), !config.is_on("no-vflip"), config.number("rotation"),
                      config.number("elastic")},
        windows_(spec_.is_tiled ? samples_.size() : 0) {
    for (int64_t end = 0; const Sample& sample : samples_)
      ends_.push_back(end += spec_.is_tiled ? windows_in(sample.image, spec_.size) : 1);
  }

  [[nodiscard]] const Samples& samples() const { return samples_; }
  [[nodiscard]] int64_t size() const override { return ends_.back(); }
  [[nodiscard]] Origin origin(SampleId id) const override { return sample_of(id).image_origin(); }

  [[nodiscard]] Tensors load(SampleId id, Rng rng) const override {
    const Sample& sample = sample_of(id);
    const Extent size = spec_.is_tiled ? Extent{sample.image.height, sample.image.width} : spec_.size;
    const Pose pose = augmentation_.draw(spec_.size.height, spec_.size.width, size.height, size.width, rng);
    if (spec_.is_tiled && windows_in(sample.image, spec_.size) > kMostWindowsDecodedAgain) {
      const Crop crop = Crop::around(pose, size.height, size.width);
      if (const auto part = windows_.read(&sample - samples_.data(), sample, spec_, crop))
        return {tensor_of(warped(part->image, pose, crop)), tensor_of<int64_t>(warped(part->classes, pose, crop))};
    }
    return {tensor_of(warped(spec_.input_of(sample), pose)),
            tensor_of<int64_t>(warped(spec_.at_input_size(spec_.legend.read(sample)), pose))};
  }

 private:
  [[nodiscard]] const Sample& sample_of(SampleId id) const {
    return samples_[std::ranges::upper_bound(ends_, id) - ends_.begin()];
  }

  Samples samples_;
  Spec spec_;
  Augmentation augmentation_;
  mutable WindowStore windows_;
  std::vector<SampleId> ends_;  // of each sample's ids: a tiled image has one for each window
};

Segmenter::Net net_of(const Model& model, const nn::StepContext& context) {
  return [&model, &context](std::span<const Planes> inputs) {
    Tensors images;
    for (const Planes& input : inputs) images.push_back(tensor_of(input));
    const Tensor logits = model.forward({at::stack(images).to(context.device)}, context)[0];
    std::vector<Planes> results;
    for (const Tensor& one : ops::pixel_softmax(context.at("softmax"), logits).cpu().contiguous().unbind())
      results.push_back(planes_of(one));
    return results;
  };
}

class Answering final : public Evaluator {
 public:
  Answering(const Samples& samples, Segmenter segmenter, std::unique_ptr<Collector> collector)
      : samples_(samples), segmenter_(std::move(segmenter)), collector_(std::move(collector)) {}

  void add(const Batch& batch) override {
    answer_each(batch, [&](SampleId id, const Answer& answer, const Truth& truth) {
      collector_->add(samples_[id], answer, truth);
    });
  }

  [[nodiscard]] bool is_shareable() const override { return collector_->is_shareable(); }

  Json hand_over(const Batch& batch, bool /*is_last*/) override {
    Json handed = Json::array();
    answer_each(batch, [&](SampleId id, const Answer& answer, const Truth& truth) {
      handed.push_back({id, collector_->hand_over(answer, truth)});
    });
    return handed;
  }

  void take_over(const Json& handed) override {
    for (const Json& image : handed) collector_->take_over(samples_[image[0]], image[1]);
  }

  Evaluation finish() override { return collector_->finish(); }

 private:
  template <class Use>
  void answer_each(const Batch& batch, const Use& use) const {
    const size_t parts = batch.tensors.size() / batch.ids.size();
    std::vector<Planes> inputs;
    std::vector<Extent> sizes;
    for (const SampleId id : batch.ids) {
      inputs.push_back(planes_of(batch.tensors[inputs.size() * parts]));
      sizes.push_back({samples_[id].image.height, samples_[id].image.width});
    }
    for (size_t i = 0; const Answer& answer : segmenter_.answer(inputs, sizes)) {
      const auto own = std::span(batch.tensors).subspan(i * parts, parts);
      use(batch.ids[i++], answer, parts == 1 ? Truth() : Truth{grid_of(own[1]), grid_of(own[2])});
    }
  }

  const Samples& samples_;
  Segmenter segmenter_;
  std::unique_ptr<Collector> collector_;
};

class AnsweringSet final : public ValidationSet {
 public:
  AnsweringSet(Samples samples, Spec spec, int64_t batch_size, int64_t views, MakeCollector make_collector)
      : samples_(std::move(samples)),
        spec_(std::move(spec)),
        batch_size_(batch_size),
        views_(views),
        make_collector_(std::move(make_collector)) {}

  [[nodiscard]] const Samples& samples() const { return samples_; }
  [[nodiscard]] int64_t size() const override { return std::ssize(samples_); }
  [[nodiscard]] Origin origin(SampleId id) const override { return samples_[id].image_origin(); }
  // A tiled image fills batches by itself.
  [[nodiscard]] int64_t batch_size() const override { return spec_.is_tiled ? 1 : batch_size_; }

  [[nodiscard]] Tensors load(SampleId id, Rng /*rng*/) const override {
    const Sample& sample = samples_[id];
    const Tensor input = tensor_of(spec_.input_of(sample));
    if (!sample.mask_source) return {input};
    const Grid classes = spec_.legend.read(sample);
    return {input, tensor_of<int16_t>(classes), tensor_of<int16_t>(spec_.at_input_size(classes))};
  }

  // Masks differ in size, so the samples' tensors only follow each other.
  [[nodiscard]] Tensors collate(const std::vector<Tensors>& samples) const override {
    Tensors all;
    for (const Tensors& sample : samples) all.insert(all.end(), sample.begin(), sample.end());
    return all;
  }

  [[nodiscard]] std::unique_ptr<Evaluator> evaluator(const Model& model,
                                                     const nn::StepContext& context) const override {
    return std::make_unique<Answering>(samples_, Segmenter(spec_, net_of(model, context), batch_size_, views_),
                                       make_collector_(spec_));
  }

 private:
  Samples samples_;
  Spec spec_;
  int64_t batch_size_;
  int64_t views_;
  MakeCollector make_collector_;
};

}  // namespace

std::shared_ptr<const Dataset> training_set(Samples samples, const Spec& spec, const Config& config) {
  return std::make_shared<TrainingSet>(std::move(samples), spec, config);
}

std::shared_ptr<const ValidationSet> answering_set(Samples samples, const Spec& spec, const Config& config,
                                                   int64_t views, MakeCollector make_collector) {
  const int64_t batch_size =
      largest_share(config.integer(config.has("val-batch-size") ? "val-batch-size" : "batch-size"));
  return std::make_shared<AnsweringSet>(std::move(samples), spec, batch_size, views, std::move(make_collector));
}

const Samples& samples_of(const Dataset& set) {
  const auto* training = dynamic_cast<const TrainingSet*>(&set);
  return training != nullptr ? training->samples() : dynamic_cast<const AnsweringSet&>(set).samples();
}

Planes planes_of(const Tensor& tensor) {
  Planes planes(static_cast<int>(tensor.size(0)), static_cast<int>(tensor.size(1)), static_cast<int>(tensor.size(2)));
  std::copy_n(tensor.const_data_ptr<float>(), tensor.numel(), planes.values.begin());
  return planes;
}

Grid grid_of(const Tensor& tensor) {
  const auto* cells = tensor.const_data_ptr<int16_t>();
  return {static_cast<int>(tensor.size(0)), static_cast<int>(tensor.size(1)), {cells, cells + tensor.numel()}};
}

}  // namespace candor::segment
