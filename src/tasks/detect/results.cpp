#include "tasks/detect/results.h"

#include <fmt/format.h>

#include "data/boxes/proposals.h"
#include "engine/run/output_policy.h"
#include "formats/unicode.h"

namespace candor::detect {
namespace {

class ResultWriter final : public DetectionSink {
 public:
  ResultWriter(const Detector& detector, const std::string& set, std::span<const Category> categories)
      : scores_(scoreboard(detector)),
        voc_(detector, set),
        is_coco_(std::ranges::any_of(categories, [](const Category& each) { return !each.coco_id.empty(); })) {
    for (const std::string& name : detector.classes) {
      const auto own = std::ranges::find_if(
          categories, [&](const Category& each) { return !each.is_root && folded(each.name.value) == folded(name); });
      category_ids_.push_back(own == categories.end() ? std::nullopt : std::optional(own->coco_id));
    }
  }

  void add(const BoxSample& sample, const DetectorOutput& output) override {
    scores_->add(sample, output);
    if (!is_coco_) {
      voc_.add(sample, output);
      return;
    }
    for (const auto& [box, score, label] : output.detections) {
      if (!category_ids_[label - 1] || !sample.coco_id) continue;  // the COCO file has no id for it
      coco_ += fmt::format(R"({}{{"image_id": {}, "category_id": {}, "bbox": [{}, {}, {}, {}], "score": {}}})",
                           coco_.empty() ? "" : ",\n", *sample.coco_id, *category_ids_[label - 1], box.x1, box.y1,
                           box.width(), box.height(), score);
    }
  }

  Evaluation finish() override {
    Evaluation evaluation = scores_->finish();
    evaluation.files = is_coco_ ? Files{{"coco_results.json", "[\n" + coco_ + "\n]\n"}} : std::move(voc_.files);
    return evaluation;
  }

 private:
  std::unique_ptr<DetectionSink> scores_;
  VocResults voc_;
  bool is_coco_;
  std::vector<std::optional<std::string>> category_ids_;
  std::string coco_;
};

class ProposalWriter final : public DetectionSink {
 public:
  explicit ProposalWriter(int64_t listed) : lists_(listed) {}

  void add(const BoxSample& sample, const DetectorOutput& output) override {
    for (const Box& proposal : output.proposals) {
      const Box box = proposal.clipped(sample.size.width, sample.size.height);
      for (const double value : {box.x1, box.y1, box.x2, box.y2})
        lists_[sample.position].push_back(static_cast<float>(value));
    }
  }

  Evaluation finish() override { return {.files = {{kProposalFile, proposal_file_bytes(lists_)}}}; }

 private:
  ProposalLists lists_;
};

}  // namespace

VocResults::VocResults(const Detector& detector, const std::string& set) {
  for (const std::string& name : detector.label_names()) {
    std::string file = fmt::format("comp4_det_{}_{}", set, name);
    std::ranges::replace(file, '/', '_');
    files[names_.emplace_back(output_name(file, ".txt"))];
  }
}

void VocResults::add(const BoxSample& sample, const DetectorOutput& output) {
  for (const auto& [box, score, label] : output.detections) {
    // Scores keep every digit, because rounding could change their order.
    files[names_[label - 1]] += fmt::format("{} {} {:.1f} {:.1f} {:.1f} {:.1f}\n", sample.name, score, box.x1 + 1,
                                            box.y1 + 1, box.x2 + 1, box.y2 + 1);
  }
}

std::unique_ptr<DetectionSink> result_writer(const Detector& detector, const std::string& set,
                                             std::span<const Category> categories) {
  return std::make_unique<ResultWriter>(detector, set, categories);
}

std::unique_ptr<DetectionSink> proposal_writer(int64_t listed) { return std::make_unique<ProposalWriter>(listed); }

}  // namespace candor::detect
