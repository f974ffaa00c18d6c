#include "recipes/detect/results.h"

#include <fmt/format.h>

#include "engine/output_policy.h"
#include "formats/unicode.h"
#include "recipes/detect/samples/proposal_file.h"
#include "recipes/detect/scores.h"

namespace candor::detect {
namespace {

class ResultWriter final : public Collector {
 public:
  ResultWriter(const Spec& spec, const std::string& set, std::span<const Category> categories)
      : scores_(scoreboard(spec)), voc_(spec, set), is_coco_(!categories.empty()) {
    for (const std::string& name : spec.classes) {
      const auto own = std::ranges::find_if(
          categories, [&](const Category& each) { return !each.is_root && folded(each.name.value) == folded(name); });
      category_ids_.push_back(own == categories.end() ? std::nullopt : std::optional(own->id));
    }
  }

  void add(const Sample& sample, const Answer& answer) override {
    scores_->add(sample, answer);
    if (!is_coco_) {
      voc_.add(sample, answer);
      return;
    }
    for (const auto& [box, score, label] : answer.detections) {
      if (!category_ids_[label - 1] || !sample.coco_id) continue;  // the file has no number for them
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
  std::unique_ptr<Collector> scores_;
  VocResults voc_;
  bool is_coco_;
  std::vector<std::optional<std::string>> category_ids_;
  std::string coco_;
};

class ProposalWriter final : public Collector {
 public:
  explicit ProposalWriter(int64_t listed) : lists_(listed) {}

  void add(const Sample& sample, const Answer& answer) override {
    for (const Box& proposal : answer.proposals) {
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

VocResults::VocResults(const Spec& spec, const std::string& set) {
  for (const std::string& name : spec.has_head ? spec.classes : std::vector<std::string>{"object"}) {
    std::string file = fmt::format("comp4_det_{}_{}", set, name);
    std::ranges::replace(file, '/', '_');
    files[names_.emplace_back(output_name(file, ".txt"))];
  }
}

void VocResults::add(const Sample& sample, const Answer& answer) {
  for (const auto& [box, score, label] : answer.detections) {
    // Scores keep their digits: rounded ones would rank otherwise than they did here.
    files[names_[label - 1]] += fmt::format("{} {} {:.1f} {:.1f} {:.1f} {:.1f}\n", sample.name, score, box.x1 + 1,
                                            box.y1 + 1, box.x2 + 1, box.y2 + 1);
  }
}

std::unique_ptr<Collector> result_writer(const Spec& spec, const std::string& set,
                                         std::span<const Category> categories) {
  return std::make_unique<ResultWriter>(spec, set, categories);
}

std::unique_ptr<Collector> proposal_writer(int64_t listed) { return std::make_unique<ProposalWriter>(listed); }

}  // namespace candor::detect
