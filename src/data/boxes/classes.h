#pragma once

#include <span>

#include "data/boxes/sample.h"

// Settles the classes, and turns the objects' names into labels. Names that differ only in case or surrounding space
// are one class.
namespace candor::detect {

struct Classes {
  std::vector<Sourced<std::string>> names;  // without the background
  std::optional<Origin> source;             // empty if the names were gathered from the annotations

  [[nodiscard]] std::vector<std::string> plain_names() const;
};

// Throws Fault: file-missing, file-unreadable or file-malformed.
Classes read_classes(const Origin& file);

// Returns the declared categories, and then the objects' other names in alphabetical order.
// Warns of names that look like misspellings of others.
Classes gather_classes(std::span<const Listing* const> listings, Findings& findings, bool with_roots = false);

// Reports and leaves out the objects whose name is not a class.
void assign_labels(Samples& samples, const Classes& classes, const Faults& faults);

// Reports duplicate classes, and classes with no object to train on.
void check_class_use(const Classes& classes, const Samples& training, const Samples& validation, Findings& findings);

}  // namespace candor::detect
