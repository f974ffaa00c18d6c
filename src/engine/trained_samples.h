#pragma once

#include <set>

#include "diag/finding.h"
#include "engine/run_folder.h"

// A run remembers what it was trained on, so that a later `eval` on other lists can't flatter it unnoticed.
namespace candor {

void write_trained_samples(const RunPaths& run, std::span<const std::string> contents);

// Empty if the file is missing or damaged. Throws Fault: format-too-new.
std::set<std::string> read_trained_samples(const RunPaths& run);

// Warns of those among `scored` that the run trained on. Throws Fault: format-too-new.
void report_trained_samples(const RunPaths& run, std::span<const Sourced<std::string>> scored, Findings& findings);

}  // namespace candor
