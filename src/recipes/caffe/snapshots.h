#pragma once

#include "nn/parameters.h"
#include "recipes/caffe/net/net.h"
#include "weights/caffe_files.h"

// Caffe's snapshots, in both of its formats. A name that ends in .h5 is written as HDF5. All throw Fault.
namespace candor::caffe {

// Takes every layer of the first net, and those of the others that have blobs of their own.
weights::CaffeModel as_caffemodel(std::span<const Net> nets, const nn::NamedTensors& values);

bool is_hdf5(const Path& path);

weights::CaffeModel read_weights(const Path& path);
void write_weights(const Path& path, const weights::CaffeModel& model);

weights::SolverState read_state(const Path& path);
void write_state(const Path& path, const weights::SolverState& state);

// These convert optimizer state. Caffe keeps one history blob for each blob of the training net, even a frozen one.
// With `has_two`, as for Adam, a second set follows.
std::vector<Array> history_from(const nn::NamedTensors& optimizer_state, const ParameterTable& parameters,
                                bool has_two);
nn::NamedTensors optimizer_state_from(const weights::SolverState& state, const ParameterTable& parameters, bool has_two,
                                      const Origin& origin);

}  // namespace candor::caffe
