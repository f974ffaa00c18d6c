#pragma once

#include "engine/recipe.h"

namespace table {

// All that `predict` needs beside the weights. The engine stores it in each checkpoint and export.
struct Spec {
  std::vector<std::string> columns;
  std::vector<std::string> classes;
  int64_t width = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Spec, columns, classes, width)

// From values [N, columns] to logits [N, classes]. A batch is the values, and the labels [N].
std::unique_ptr<candor::Model> build_model(const Spec& spec);

}  // namespace table
