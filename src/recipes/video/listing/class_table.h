#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "recipes/video/listing/listing.h"

namespace candor::video {

// Gives a label its position among the classes. A repeated name has its first.
class ClassTable {
 public:
  enum class Spelling : std::uint8_t { Exact, Loose };  // Loose suits labels that are the names of folders

  ClassTable() = default;
  // `list` is where a class could be added, and what to call that place.
  ClassTable(std::vector<Sourced<std::string>> classes, Related list, Spelling spelling);

  [[nodiscard]] const std::vector<Sourced<std::string>>& classes() const { return classes_; }
  // kNoLabel if it is not a class.
  [[nodiscard]] int64_t position_of(const std::string& label) const;
  // The same, and reports label-unknown.
  int64_t resolve(const Sourced<std::string>& label, const std::string& sample, bool skip_bad, Findings& findings);

 private:
  std::vector<Sourced<std::string>> classes_;
  Related list_;
  std::map<std::string, int64_t> exact_;
  std::map<std::string, int64_t> loose_;
  std::map<std::string, std::string> fixes_;  // by unknown label
};

}  // namespace candor::video
