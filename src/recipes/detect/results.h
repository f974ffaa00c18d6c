#pragma once

#include "recipes/detect/answer.h"

// The files that other tools read.
namespace candor::detect {

constexpr const char* kProposalFile = "proposals.pkl";

// comp4_det_SET_CLASS.txt for each class, with pixels that count from 1.
class VocResults {
 public:
  VocResults(const Spec& spec, const std::string& set);
  void add(const Sample& sample, const Answer& answer);

  Files files;

 private:
  std::vector<std::string> names_;
};

// Scores, and adds the result files: COCO's if there are `categories`, else VOC's.
std::unique_ptr<Collector> result_writer(const Spec& spec, const std::string& set,
                                         std::span<const Category> categories);

// kProposalFile, with an entry for each of `listed` positions.
std::unique_ptr<Collector> proposal_writer(int64_t listed);

}  // namespace candor::detect
