#pragma once

#include <span>

#include "data/boxes/sample.h"

// Reads and writes py-R-FCN's proposal files. Each is a pickled list with an array [R, 4] for each image, in the set's
// order.
namespace candor::detect {

using ProposalLists = std::vector<std::vector<float>>;

// Gives each sample of `listings` its proposals. The file covers the first listing, or all of them in turn.
// Returns the number of listings covered.
// Throws Fault: file-missing, file-unreadable, file-malformed or no-proposals.
size_t attach_proposals(const Origin& origin, std::span<Listing* const> listings, const Faults& faults);

std::string proposal_file_bytes(const ProposalLists& lists);

}  // namespace candor::detect
