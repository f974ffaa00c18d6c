#pragma once

#include <map>
#include <string>

#include "diag/finding.h"
#include "formats/json.h"

namespace candor {

// Texts by file name.
using Files = std::map<std::string, std::string>;

struct Evaluation {
  Json metrics = Json::object();  // has "loss" and the recipe's metric, unless the data has no labels
  Json by_class = Json::array();
  Json predictions = Json::array();
  Json exhibits = Json::object();  // what the report alone shows
  Files files;
  std::vector<Finding> findings;   // about the model's answers; reported unless training goes on
  Json interval = Json::object();  // [low, high] at 95% for each main metric, from engine/interval.h
};

// For Evaluation::findings.
inline Finding non_finite_output(Origin sample) {
  return {.code = Code::NonFinite,
          .where = std::move(sample),
          .message = "the model's output is not finite",
          .fix = "if that is so for every sample, the weights have diverged: train again with a lower --lr"};
}

}  // namespace candor
