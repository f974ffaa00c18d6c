#pragma once

#include <span>

#include "recipes/detect/samples/sample.h"

// py-R-FCN's proposals: a pickled list with an array [R, 4] for each image, in the set's order.
namespace candor::detect {

using ProposalLists = std::vector<std::vector<float>>;

// Gives each sample of `listings` its proposals. The file covers the first listing, or all of them in turn.
// Returns how many it covers. Throws Fault: file-missing, file-unreadable, file-malformed or no-proposals.
size_t attach_proposals(const Sourced<Path>& file, std::span<Listing* const> listings, const Faults& faults);

std::string proposal_file_bytes(const ProposalLists& lists);

}  // namespace candor::detect
