#include "recipes/detect/answer.h"

#include <numeric>

#include "recipes/detect/batch.h"
#include "recipes/detect/model.h"
#include "recipes/detect/regions.h"
#include "rules/finite.h"

namespace candor::detect {
namespace {

std::vector<Detection> detections_of(std::span<const Box> regions, const Tensor& votes, Size image, const Spec& spec,
                                     const nn::StepContext& context) {
  const int64_t scores = spec.has_head ? spec.class_count() + 1 : 2;
  const Tensor chances = votes.narrow(1, 0, scores).softmax(1);
  const auto chance = chances.accessor<float, 2>();
  const auto row = votes.accessor<float, 2>();
  std::vector<Detection> found;
  for (int label = 1; label < scores; ++label) {
    std::vector<size_t> order(regions.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return chance[i][label]; });
    const int64_t first = scores + (spec.is_class_aware ? 4 * (label - 1) : 0);
    std::vector<Box> boxes;
    boxes.reserve(order.size());
    for (const size_t i : order) {
      const Box box = spec.has_head ? spec.head_coding.decode(regions[i], &row[i][first]) : regions[i];
      boxes.push_back(box.clipped(image.width, image.height));
    }
    for (const size_t kept : suppress(boxes, votes.size(0), spec.nms, votes.size(0), context))
      found.push_back({boxes[kept], chance[order[kept]][label], label});
  }
  std::ranges::stable_sort(found, std::greater(), &Detection::score);
  found.resize(std::min<size_t>(found.size(), spec.max_detections));
  return found;
}

}  // namespace

Answer answer_for(const Sample& sample, const Tensors& batch, const Model& model, const Spec& spec,
                  const nn::StepContext& context) {
  Tensors inputs;
  for (const Tensor& tensor : batch) inputs.push_back(tensor.to(context.device));
  const Tensors outputs = model.forward(inputs, context);
  const Tensor votes = outputs[kVotes][0].cpu().contiguous();
  Answer answer{.loss = outputs[kLosses].item<double>()};
  answer.is_finite = std::isfinite(answer.loss) && !rules::find_non_finite(votes);
  if (!answer.is_finite) return answer;
  answer.proposals = boxes_from(outputs[kRegions][0].cpu());
  const double zoom = frame_from(batch[kFrame][0]).zoom;
  for (Box& box : answer.proposals) box = box.scaled(1 / zoom);
  answer.detections = detections_of(answer.proposals, votes, sample.size, spec, context);
  return answer;
}

}  // namespace candor::detect
