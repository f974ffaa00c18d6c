#include "recipes/detect/model.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>

#include "ops/boxes.h"
#include "recipes/detect/batch.h"
#include "recipes/detect/network.h"
#include "recipes/detect/regions.h"

namespace candor::detect {
namespace {

// Summed over the last axis.
Tensor smooth_l1(const Tensor& errors, double sigma) {
  const double knee = 1 / (sigma * sigma);
  const Tensor sizes = errors.abs();
  return at::where(sizes.lt(knee), errors.square() * (0.5 / knee), sizes - (knee / 2)).sum(-1);
}

// The loss of each of [N, rows, classes].
Tensor class_losses(const Tensor& scores, const Tensor& labels, const ops::Site& site) {
  return ops::cross_entropy(site, scores.flatten(0, 1).contiguous(), labels.flatten()).view(labels.sizes());
}

// To [N, H, W, anchors, kAnchorOutputs].
Tensor by_anchor(const Tensor& answers) { return answers.movedim(1, 3).unflatten(3, {-1, kAnchorOutputs}); }

// One pass over a batch. Boxes are chosen on the CPU, so that a seed gives the same choice on any device.
class Pass {
 public:
  Pass(const Spec& spec, const Network& network, const Tensors& batch, const nn::StepContext& context)
      : spec_(spec), batch_(batch), context_(context), count_(batch[kPixels].size(0)) {
    const Tensor features =
        network.trunk(context.tap("input", batch[kPixels].movedim(3, 1).to(context.precision)), context);
    const bool proposes = spec.has_rpn && batch[kGiven].size(1) == 0;
    if (spec.has_rpn && (context.training || !proposes)) run_rpn_at_anchors(network, features);
    if (context.training && !spec.trains_head) return;
    if (proposes) {
      run_whole_rpn(network, features);
    } else {
      regions = batch[kGiven].cpu();
    }
    if (spec.has_head) run_head(network.head(features, context));
  }

  [[nodiscard]] Tensor total() const {
    Tensors parts;
    for (const auto& [name, part] : losses) parts.push_back(part);
    return context_.tap("loss", at::stack(parts).sum(0));
  }

  Tensor regions;
  Tensor votes;
  std::map<std::string, Tensor> losses;  // each [N]

 private:
  // For each sampled anchor: its row, its column, its place in that cell, and its label.
  [[nodiscard]] Tensor anchor_keys() const { return batch_[kAnchors].narrow(2, 0, 4).to(at::kLong); }

  // Only the sampled anchors have a loss, so the backward pass need not cross the whole map.
  void run_rpn_at_anchors(const Network& network, const Tensor& features) {
    const Tensor keys = anchor_keys();
    add_rpn_losses(by_anchor(network.rpn_at(features, keys.narrow(2, 0, 2), context_)),
                   at::arange(keys.size(1), keys.options()));
  }

  // With no backward pass to follow, it gives the loss as well.
  void run_whole_rpn(const Network& network, const Tensor& features) {
    const at::NoGradGuard no_gradients;
    const Tensor answers = by_anchor(network.rpn(features, context_));
    take_proposals(answers.cpu().contiguous());
    if (context_.training) return;
    const Tensor keys = anchor_keys();
    add_rpn_losses(answers, (keys.select(2, 0) * answers.size(2)) + keys.select(2, 1));
  }

  // `cells` tell where in `answers` each sampled anchor is, counting row by row.
  void add_rpn_losses(const Tensor& answers, const Tensor& cells) {
    const Tensor keys = anchor_keys();
    const Tensor index = (cells * answers.size(3)) + keys.select(2, 2);
    const Tensor picked = answers.flatten(1, 3).gather(1, index.unsqueeze(2).expand({-1, -1, kAnchorOutputs}));
    const Tensor labels = keys.select(2, 3);
    const Tensor shares = labels.ge(0).to(at::kFloat) / labels.ge(0).sum(1, true).clamp_min(1);
    losses["rpn_class_loss"] =
        (class_losses(picked.narrow(2, 0, 2), labels.clamp_min(0), context_.at("rpn_loss")) * shares).sum(1);
    losses["rpn_box_loss"] =
        (smooth_l1(picked.narrow(2, 2, 4) - batch_[kAnchors].narrow(2, 4, 4), 3) * shares * labels.gt(0)).sum(1);
  }

  void take_proposals(const Tensor& answers) {
    const int64_t rows = (context_.training ? spec_.training : spec_.testing).kept;
    const Tensor frames = batch_[kFrame].cpu();
    votes = at::zeros({count_, rows, 2}, at::kFloat);
    Tensors boxes;
    for (int64_t image = 0; image < count_; ++image) {
      const Proposals proposals = propose(answers[image], frame_from(frames[image]), spec_, context_);
      boxes.push_back(padded_boxes(proposals.boxes, rows));
      auto scores = votes.accessor<float, 3>();
      for (int64_t i = 0; const float margin : proposals.margins) scores[image][i++][1] = margin;
    }
    regions = at::stack(boxes);
  }

  // The true boxes follow the proposals, so that those keep their rows.
  void run_head(const Tensor& maps) {
    const Tensor objects = batch_[kObjects].cpu();
    const int64_t rows = regions.size(1) + objects.size(1);
    Tensors padded;
    std::vector<RegionTargets> targets;
    for (int64_t image = 0; image < count_; ++image) {
      const std::vector<Object> own = objects_from(objects[image]);
      std::vector<Box> boxes = boxes_from(regions[image]);
      for (const Object& object : own) {
        if (object.is_plain()) boxes.push_back(object.box);
      }
      padded.push_back(padded_boxes(boxes, rows).to(context_.device));
      const Tensor overlaps =
          ops::box_overlaps(context_.at("targets"), padded.back(), batch_[kObjects][image].narrow(1, 0, 4));
      targets.push_back(match_regions(boxes, own, overlaps.cpu(), spec_));
    }
    const Tensor images = at::arange(count_, maps.options()).view({-1, 1, 1}).expand({-1, rows, 1});
    const Tensor pooled =
        ops::pool_regions(context_.at("votes"), maps, at::cat({images, at::stack(padded)}, 2).flatten(0, 1),
                          {kBins, 1.0 / kStride, true});
    const Tensor all = context_.tap("votes", pooled.unflatten(0, {count_, rows}));
    add_head_losses(all, targets);
    votes = all.narrow(1, 0, regions.size(1));
  }

  void add_head_losses(const Tensor& all, const std::vector<RegionTargets>& targets) {
    const int64_t rows = all.size(1);
    const Tensor table = at::zeros({count_, rows, 5}, at::kFloat);
    auto cells = table.accessor<float, 3>();
    for (int64_t image = 0; image < count_; ++image) {
      for (const size_t i : targets[image].foreground) {
        std::ranges::copy(targets[image].deltas[i], cells[image][i].data());
        cells[image][i][4] = static_cast<float>(targets[image].labels[i]);
      }
    }
    const Tensor wanted = table.to(context_.device);
    const Tensor labels = wanted.select(2, 4).to(at::kLong);
    const int64_t scores = spec_.class_count() + 1;
    Tensor deltas = all.slice(2, scores);
    if (spec_.is_class_aware)
      deltas = deltas.gather(2, 4 * (labels - 1).clamp_min(0).unsqueeze(2) + at::arange(4, labels.options()));
    const Tensor of_class = class_losses(all.narrow(2, 0, scores), labels, context_.at("class_loss"));
    const Tensor of_box = smooth_l1(deltas - wanted.narrow(2, 0, 4), 1) * labels.gt(0);

    const Tensor hardness = spec_.ohem ? (of_class + of_box).detach().cpu() : at::zeros({count_, rows}, at::kFloat);
    const Tensor counts = at::zeros({count_, rows}, at::kFloat);
    auto marks = counts.accessor<float, 2>();
    for (int64_t image = 0; image < count_; ++image) {
      for (const size_t i : counted_regions(targets[image], hardness[image].const_data_ptr<float>(), spec_,
                                            context_.rng.fork(context_.first_row + image)))
        marks[image][i] = 1;
    }
    const Tensor counted = counts.to(context_.device);
    losses["class_loss"] = (of_class * counted).sum(1) / counted.sum(1).clamp_min(1);
    losses["box_loss"] = (of_box * counted).sum(1) / spec_.regions.count;
  }

  const Spec& spec_;
  const Tensors& batch_;
  const nn::StepContext& context_;
  int64_t count_;
};

class RFcn final : public Model {
 public:
  explicit RFcn(const Spec& spec) : spec_(spec), network_(parameters, spec) {}

  [[nodiscard]] Tensors forward(const Tensors& inputs, const nn::StepContext& context) const override {
    const Pass pass(spec_, network_, inputs, context);
    return {pass.regions, pass.votes, pass.total()};
  }

  [[nodiscard]] Losses loss(const Tensors& batch, const nn::StepContext& context) const override {
    Tensors inputs = batch;
    // The maps near an image's edge depend on the canvas, which is that of the whole batch.
    if (context.peers != nullptr) {
      const Tensor& pixels = batch[kPixels];
      const Shape canvas = context.peers->largest({pixels.size(1), pixels.size(2)});
      inputs[kPixels] =
          at::constant_pad_nd(pixels, {0, 0, 0, canvas[1] - pixels.size(2), 0, canvas[0] - pixels.size(1)})
              .contiguous();
    }
    const Pass pass(spec_, network_, inputs, context);
    Losses losses{.sum = pass.total().sum(), .count = batch[kPixels].size(0)};
    for (const auto& [name, part] : pass.losses) losses.tallies[name] = part.sum();
    return losses;
  }

 private:
  Spec spec_;
  Network network_;
};

}  // namespace

std::unique_ptr<Model> build_model(const Spec& spec) { return std::make_unique<RFcn>(spec); }

}  // namespace candor::detect
