#pragma once

#include "recipes/segment/spec.h"

// The CSV of Kaggle's segmentation contests.
namespace candor::segment {

// "START LENGTH START LENGTH ...". Pixels count from 1, down each column and then from left to right.
std::string run_lengths(const Grid& classes, int32_t label);

// "img,pixels" for two classes. With more, an image has a row for each but the background: "img,class,pixels".
std::string csv_header(const Spec& spec);
std::string csv_rows(const std::string& name, const Grid& classes, const Spec& spec);

}  // namespace candor::segment
