#pragma once

#include "tasks/detect/detector.h"

// The sinks that score detections, and that write the result files that other tools read.
namespace candor::detect {

constexpr const char* kProposalFile = "proposals.pkl";

// Collects Pascal VOC's comp4_det_SET_CLASS.txt for each class, in which pixels count from 1.
class VocResults {
 public:
  VocResults(const Detector& detector, const std::string& set);
  void add(const BoxSample& sample, const DetectorOutput& output);

  Files files;

 private:
  std::vector<std::string> names_;
};

// Computes the average precision of each class, and their means.
std::unique_ptr<DetectionSink> scoreboard(const Detector& detector);

// With no model, nothing is detected.
inline Json baseline_scores() { return {{"map", 0.0}}; }

// Scores the detections, and adds the result files: COCO's if `categories` have its ids, and otherwise VOC's.
std::unique_ptr<DetectionSink> result_writer(const Detector& detector, const std::string& set,
                                             std::span<const Category> categories);

// Writes kProposalFile, with an entry for each of `listed` positions.
std::unique_ptr<DetectionSink> proposal_writer(int64_t listed);

}  // namespace candor::detect
