#pragma once

#include "config/config.h"
#include "recipes/segment/samples/inspect.h"
#include "recipes/segment/spec.h"

// The samples that the flags name, audited. Those at fault are reported and left out. Each function throws Fault if
// nothing can be read at all.
namespace candor::segment {

struct DataRequest {
  Config& config;
  int threads = 1;
  Findings& findings;

  [[nodiscard]] InspectionSettings settings(const Path& scope, std::optional<double> mask_threshold = {}) const;
};

struct Data {
  Samples samples;
  Legend legend;
  Samples test;  // if there is a test split, and it does not validate
};

bool names_data(const Config& config);
Origin data_origin(const Config& config);

// With only the sides that folders give. `resumed` is the model of the run that goes on, or null.
Data gather_for_training(const DataRequest& request, const Spec* resumed);
// The run's validation samples or, of data that is typed and names no split, all.
Data gather_for_scoring(const DataRequest& request, const Spec& spec, const Origin& weights);
// Images with no masks.
Samples gather_for_prediction(const DataRequest& request, std::span<const std::string> inputs);

// 1 if all the images are grey, or else what most of the others have.
int channels_of(const Samples& samples);
// Grey serves for any number of channels, and colour for one. Leaves out the images that fit neither way.
void require_channels(Samples& samples, int channels, const DataRequest& request);

}  // namespace candor::segment
