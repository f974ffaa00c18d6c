#pragma once

#include "config/config.h"
#include "recipes/segment/collector.h"

namespace candor::segment {

// Where `predict` writes.
struct Outputs {
  std::optional<Path> folder;  // for NAME_mask.png and NAME_overlay.png
  bool with_overlays = true;
  std::optional<Path> csv;

  static Outputs of(const Config& config);
  // Makes the folder, if the output policy allows for every file. Throws Fault: run-exists or write-failed.
  void claim(const Samples& samples, const Config& config) const;
};

// Writes each answer as it comes. The CSV appears at the end, and only if every answer was finite.
// The spec must outlive the collector, whose functions throw Fault: write-failed.
std::unique_ptr<Collector> output_writer(const Outputs& outputs, const Spec& spec);

}  // namespace candor::segment
