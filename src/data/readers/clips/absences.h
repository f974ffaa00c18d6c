#pragma once

#include <span>

#include "data/readers/clips/locator.h"

namespace candor::classify {

// Reports where the lists and the disk disagree: no-samples, or else sample-missing and sample-unlisted. `locations`
// has an element for each entry, and `counts` has the classes and the listed counts.
void report_absences(const Annotations& annotations, std::span<const Location> locations, const Listing& counts,
                     Disk& disk, Locator& locator);

// Adds one note for all the unlisted clips. `why` completes "3 clips ...".
void report_unlisted(std::span<const StoredClip> clips, std::string_view why, std::string fix, Findings& findings);

}  // namespace candor::classify
