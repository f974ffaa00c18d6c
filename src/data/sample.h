#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "diag/origin.h"

namespace candor {

// Stored runs hash these values, so their order is fixed.
enum class Split : std::uint8_t { Train, Validation, Test, Unassigned };

// What every task knows of a sample. Splitting and the search for duplicates work on this alone. Each kind of data
// extends it with its input and its label.
struct Sample {
  std::string name;  // for messages, such as "wave/clip_07"
  Origin origin;     // the line that lists it, or else its file; `origin.sample` is the name
  Split split = Split::Unassigned;
  std::string group;   // the patient, source video or conversation that it belongs to; empty if that is not known
  std::string digest;  // of the decoded input; the audit fills it in
};

template <class S>
std::vector<S> in_split(const std::vector<S>& samples, Split split) {
  std::vector<S> part;
  part.reserve(std::ranges::count(samples, split, &Sample::split));
  std::ranges::copy_if(samples, std::back_inserter(part), [&](const Sample& sample) { return sample.split == split; });
  return part;
}

template <class S>
bool has_split(const std::vector<S>& samples, Split split) {
  return std::ranges::find(samples, split, &Sample::split) != samples.end();
}

// At most `count` of the samples, evenly spaced.
template <class S>
std::vector<S> spread_over(const std::vector<S>& samples, int64_t count) {
  const int64_t size = std::ssize(samples);
  count = std::min(count, size);
  std::vector<S> some;
  some.reserve(count);
  for (int64_t i = 0; i < count; ++i) some.push_back(samples[i * size / count]);
  return some;
}

}  // namespace candor
