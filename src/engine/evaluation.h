#pragma once

#include <map>
#include <string>

#include "formats/json.h"

namespace candor {

// Texts by file name.
using Files = std::map<std::string, std::string>;

struct Evaluation {
  Json metrics = Json::object();  // has "loss" and the recipe's metric, unless the data has no labels
  Json by_class = Json::array();
  Json predictions = Json::array();
  Files files;
};

}  // namespace candor
