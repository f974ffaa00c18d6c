#pragma once

#include "config/config.h"
#include "tasks/segment/evaluator.h"

namespace candor::segment {

// Where `predict` writes.
struct Outputs {
  std::optional<Path> folder;  // for NAME_mask.png and NAME_overlay.png
  bool with_overlays = true;
  std::optional<Path> csv;

  static Outputs of(const Config& config, bool is_old_command);
  // Claims every output file and creates the folder. Throws Fault: run-exists or write-failed.
  void claim(const Samples& samples, const Config& config) const;
};

// Returns an evaluator that writes each mask as it is predicted. The CSV appears at the end, and only if every
// prediction was finite. Its functions throw Fault: write-failed.
std::unique_ptr<Evaluator> mask_writer(const Inference& inference, const Outputs& outputs);

}  // namespace candor::segment
