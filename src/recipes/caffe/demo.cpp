#include <fmt/format.h>

#include "media/hdf5/numbers.h"
#include "recipes/caffe/recipe.h"

namespace candor::caffe {
namespace {

constexpr int64_t kDepth = 5;
constexpr int64_t kSide = 16;

constexpr std::string_view kDemoData = R"(layer {{
  name: "data" type: "HDF5Data" top: "data" top: "label" include {{ phase: {} }}
  hdf5_data_param {{ source: "{}" batch_size: 20 shuffle: {} }}
}}
)";

constexpr std::string_view kDemoLayers = R"(layer {
  name: "conv1" type: "NdConvolution" bottom: "data" top: "conv1"
  convolution_param { num_output: 16 kernel_shape { dim: 3 dim: 3 dim: 3 } weight_filler { type: "msra" } }
}
layer { name: "relu1" type: "ReLU" bottom: "conv1" top: "conv1" }
# The depth falls to 1 here, and the axis stays.
layer {
  name: "conv2" type: "NdConvolution" bottom: "conv1" top: "conv2"
  convolution_param { num_output: 16 kernel_shape { dim: 3 dim: 3 dim: 3 } weight_filler { type: "msra" } }
}
layer { name: "relu2" type: "ReLU" bottom: "conv2" top: "conv2" }
layer { name: "pool" type: "NdPooling" bottom: "conv2" top: "pool" pooling_param { pool: MAX global_pooling: true } }
layer {
  name: "score" type: "InnerProduct" bottom: "pool" top: "score"
  inner_product_param { num_output: 3 weight_filler { type: "xavier" } }
}
layer { name: "accuracy" type: "Accuracy" bottom: "score" bottom: "label" top: "accuracy" include { phase: TEST } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "score" bottom: "label" top: "loss" }
)";

constexpr std::string_view kDemoSolver = R"(net: "{}"
test_iter: 3
test_interval: 50
type: "Adam"
base_lr: 0.01
momentum: 0.9
lr_policy: "step"
gamma: 0.3
stepsize: 100
display: 50
max_iter: 150
snapshot_prefix: "rods"
)";

// Each volume has a rod along one of its three axes, which is its class.
void write_rods(const Path& folder, const std::string& name, int64_t count, int64_t first_label, Rng rng) {
  Array data{{count, 1, kDepth, kSide, kSide}};
  Array labels{{count}};
  for (int64_t sample = 0; sample < count; ++sample) {
    const int64_t axis = sample % 3;
    const int64_t centre[] = {kDepth / 2, 4 + rng.below(kSide - 8), 4 + rng.below(kSide - 8)};
    for (int64_t i = 0; i < kDepth * kSide * kSide; ++i) {
      const int64_t place[] = {i / (kSide * kSide), i / kSide % kSide, i % kSide};
      bool is_rod = true;
      for (int other = 0; other < 3; ++other)
        is_rod = is_rod && std::abs(place[other] - centre[other]) <= (other == axis ? 2 : 0);
      data.values.push_back(static_cast<float>(rng.uniform(-0.2, 0.2) + (is_rod ? 1 : 0)));
    }
    labels.values.push_back(static_cast<float>(first_label + axis));
  }
  media::write_numbers(folder / (name + ".h5"), {{{"data", data}, {"label", labels}}});
  write_file(folder / (name + ".txt"), name + ".h5\n");
}

std::vector<std::string> write_solver(const Path& folder, const std::string& name) {
  write_file(folder / (name + "_net.prototxt"),
             "name: \"rods\"\n" + fmt::format(kDemoData, "TRAIN", name + ".txt", true) +
                 fmt::format(kDemoData, "TEST", "rods_test.txt", false) + std::string(kDemoLayers));
  const Path solver = folder / (name + "_solver.prototxt");
  write_file(solver, fmt::format(kDemoSolver, name + "_net.prototxt"));
  return {"--solver", solver.string()};
}

}  // namespace

Demo write_demo(const Path& folder) {
  make_folder(folder);
  write_rods(folder, "rods", 300, 0, Rng(1));
  write_rods(folder, "rods_from_one", 300, 1, Rng(1));
  write_rods(folder, "rods_test", 60, 0, Rng(2));
  return {.story =
              "Each noisy volume holds a rod along one of its three axes, and a 3-D net is to tell which.\n"
              "The first training file counts its labels from 1, as MATLAB's users often do.",
          .faulty_flags = write_solver(folder, "rods_from_one"),
          .healthy_flags = write_solver(folder, "rods")};
}

}  // namespace candor::caffe
