#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "data/readers/clips/listing.h"

namespace candor::classify {

std::vector<std::string> names_of(std::span<const Sourced<std::string>> classes);

// Maps a label to its class index. A repeated name maps to its first occurrence.
class ClassTable {
 public:
  enum class Spelling : std::uint8_t { Exact, Loose };  // Loose suits labels that are the names of folders

  ClassTable() = default;
  // `list` says where a missing class could be added, and what messages call that place.
  ClassTable(std::vector<Sourced<std::string>> classes, Related list, Spelling spelling);

  [[nodiscard]] const std::vector<Sourced<std::string>>& classes() const { return classes_; }
  // Returns kNoLabel if the label is not a class.
  [[nodiscard]] int64_t position_of(const std::string& label) const;
  // Like position_of(), but also reports label-unknown.
  int64_t resolve(const Sourced<std::string>& label, const std::string& sample, bool skip_bad, Findings& findings);

 private:
  std::vector<Sourced<std::string>> classes_;
  Related list_;
  std::map<std::string, int64_t> exact_;
  std::map<std::string, int64_t> loose_;
  std::map<std::string, std::string> fixes_;  // the suggested fix for each unknown label
};

}  // namespace candor::classify
