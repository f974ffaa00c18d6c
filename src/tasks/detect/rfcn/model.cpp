#include "tasks/detect/rfcn/model.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include "ops/boxes.h"
#include "ops/random.h"
#include "tasks/detect/rfcn/network.h"
#include "tasks/detect/rfcn/regions.h"

namespace candor::detect::rfcn {
namespace {

// The result is summed over the last axis.
Tensor smooth_l1(const Tensor& errors, double sigma) {
  const double knee = 1 / (sigma * sigma);
  const Tensor sizes = errors.abs();
  return at::where(sizes.lt(knee), errors.square() * (0.5 / knee), sizes - (knee / 2)).sum(-1);
}

// Returns the cross-entropy of each row of [N, rows, classes].
Tensor class_losses(const Tensor& scores, const Tensor& labels, const ops::Site& site) {
  return ops::cross_entropy(site, scores.flatten(0, 1).contiguous(), labels.flatten()).view(labels.sizes());
}

// Reshapes the RPN's output to [N, H, W, anchors, kAnchorOutputs].
Tensor by_anchor(const Tensor& outputs) { return outputs.movedim(1, 3).unflatten(3, {-1, kAnchorOutputs}); }

class ForwardPass {
 public:
  ForwardPass(const Spec& spec, const Network& network, const Tensors& batch, const nn::StepContext& context)
      : spec_(spec), batch_(batch), context_(context), count_(batch[kPixels].size(0)) {
    const Tensor features =
        network.trunk(context.tap("input", batch[kPixels].movedim(3, 1).to(context.precision)), context);
    const bool proposes = spec.has_rpn && batch[kProposals].size(1) == 0;
    if (spec.has_rpn && (context.training || !proposes)) run_rpn_at_anchors(network, features);
    if (context.training && !spec.trains_head) return;
    if (proposes) {
      run_whole_rpn(network, features);
    } else {
      regions = batch[kProposals];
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
  // Returns each sampled anchor's row, column, index in that cell, and label.
  [[nodiscard]] Tensor anchor_keys() const { return batch_[kTargets].narrow(2, 0, 4).to(at::kLong); }

  // Only the sampled anchors have a loss, so the backward pass need not cross the whole map.
  void run_rpn_at_anchors(const Network& network, const Tensor& features) {
    const Tensor keys = anchor_keys();
    add_rpn_losses(by_anchor(network.rpn_at(features, keys.narrow(2, 0, 2), context_)),
                   at::arange(keys.size(1), keys.options()));
  }

  // Outside training, this also computes the RPN's loss.
  void run_whole_rpn(const Network& network, const Tensor& features) {
    const at::NoGradGuard no_gradients;
    const Tensor outputs = by_anchor(network.rpn(features, context_));
    const Proposals proposals = propose(outputs, batch_[kFrame], spec_, context_);
    regions = proposals.boxes;
    votes = at::constant_pad_nd(proposals.margins.unsqueeze(2), {1, 0});
    if (context_.training) return;
    const Tensor keys = anchor_keys();
    add_rpn_losses(outputs, (keys.select(2, 0) * outputs.size(2)) + keys.select(2, 1));
  }

  // `cells` tell where in `outputs` each sampled anchor is, counting row by row.
  void add_rpn_losses(const Tensor& outputs, const Tensor& cells) {
    const Tensor keys = anchor_keys();
    const Tensor index = (cells * outputs.size(3)) + keys.select(2, 2);
    const Tensor picked = outputs.flatten(1, 3).gather(1, index.unsqueeze(2).expand({-1, -1, kAnchorOutputs}));
    const Tensor labels = keys.select(2, 3);
    const Tensor shares = labels.ge(0).to(at::kFloat) / labels.ge(0).sum(1, true).clamp_min(1);
    losses["rpn_class_loss"] =
        (class_losses(picked.narrow(2, 0, 2), labels.clamp_min(0), context_.at("rpn_loss")) * shares).sum(1);
    losses["rpn_box_loss"] =
        (smooth_l1(picked.narrow(2, 2, 4) - batch_[kTargets].narrow(2, 4, 4), 3) * shares * labels.gt(0)).sum(1);
  }

  // The ground-truth boxes follow the proposals, so that those keep their rows.
  void run_head(const Tensor& maps) {
    const Tensor& objects = batch_[kObjects];
    const Tensor boxes = at::cat({regions, plain_boxes(objects)}, 1);
    const int64_t rows = boxes.size(1);
    Tensors overlaps;
    for (int64_t image = 0; image < count_; ++image)
      overlaps.push_back(ops::box_iou(context_.at("targets"), boxes[image], objects[image].narrow(1, 0, 4)));
    const Tensor images = at::arange(count_, maps.options()).view({-1, 1, 1}).expand({-1, rows, 1});
    const Tensor pooled = ops::pool_regions(context_.at("votes"), maps, at::cat({images, boxes}, 2).flatten(0, 1),
                                            {kBins, 1.0 / kStride, true});
    const Tensor all = context_.tap("votes", pooled.unflatten(0, {count_, rows}));
    add_head_losses(all, match_regions(boxes, objects, at::stack(overlaps), spec_));
    votes = all.narrow(1, 0, regions.size(1));
  }

  void add_head_losses(const Tensor& all, const RegionTargets& targets) {
    const Tensor& labels = targets.labels;
    const int64_t scores = spec_.class_count() + 1;
    Tensor deltas = all.slice(2, scores);
    if (spec_.is_class_aware)
      deltas = deltas.gather(2, 4 * (labels - 1).clamp_min(0).unsqueeze(2) + at::arange(4, labels.options()));
    const Tensor of_class = class_losses(all.narrow(2, 0, scores), labels, context_.at("class_loss"));
    const Tensor of_box = smooth_l1(deltas - targets.deltas, 1) * labels.gt(0);

    const Tensor priorities =
        spec_.ohem ? (of_class + of_box).detach()
                   : ops::random_uniform(labels.sizes().vec(), context_.rng_for("regions", labels), context_.device);
    const Tensor counted = counted_regions(targets, priorities, spec_).to(at::kFloat);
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
    const ForwardPass pass(spec_, network_, inputs, context);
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
    const ForwardPass pass(spec_, network_, inputs, context);
    Losses losses{.sum = pass.total().sum(), .count = batch[kPixels].size(0)};
    for (const auto& [name, part] : pass.losses) losses.metrics[name] = part.sum();
    return losses;
  }

  void export_graph(const Request& /*request*/, onnx::Graph& graph) const override {
    add_detector_nodes(spec_, network_, parameters, graph);
  }

 private:
  Spec spec_;
  Network network_;
};

}  // namespace

std::unique_ptr<Model> build_model(const Spec& spec) { return std::make_unique<RFcn>(spec); }

}  // namespace candor::detect::rfcn
