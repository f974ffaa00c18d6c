#pragma once

#include <span>

#include "recipes/detect/samples/sample.h"

// From the objects' names to their labels. Names that differ only in case or surrounding space are one class.
namespace candor::detect {

struct Classes {
  std::vector<Sourced<std::string>> names;  // without the background
  std::optional<Origin> source;             // none if they were gathered from the objects

  [[nodiscard]] std::vector<std::string> plain_names() const;
};

// Throws Fault: file-missing, file-unreadable or file-malformed.
Classes read_classes(const Sourced<Path>& file);

// The categories of COCO files, and then the names that the objects have, in alphabetical order.
// Warns of names that look like slips for others.
Classes gather_classes(std::span<const Listing* const> listings, Findings& findings, bool with_roots = false);

// Leaves out the objects whose name is no class.
void assign_labels(Samples& samples, const Classes& classes, const Faults& faults);

// Reports repeated classes, and those with nothing to train on.
void check_class_use(const Classes& classes, const Samples& training, const Samples& validation, Findings& findings);

}  // namespace candor::detect
