#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "weights/bytes.h"
#include "weights/torch7_value.h"

// What the conversions need to know of Torch7's nn package.
namespace candor::weights::torch7 {

// The file is sound, but its net is not the expected one. what() says where it differs.
class OtherNet : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Whether `module` is the class `name` of nn, or its twin in cudnn.
bool is_a(const Value& module, std::string_view name);
// Identity, and the dropout that does nothing outside training.
bool has_no_effect(const Value& module);
// What a container or a decorator holds.
std::vector<const Value*> children_of(const Value& module);
// The modules that hold no others, each once, in order.
std::vector<const Value*> layers_of(const Value& module);

// "an nn.Sequential of 3 SpatialConvolution, 2 ReLU and 1 Linear", "a FloatTensor of 100x28x28".
std::string described(const Value& value);
// The same, without what a module or a table holds.
std::string named(const Value& value);

// The size of an axis of a tensor that must have `axes` of them. Throws OtherNet.
int64_t size_of(const std::string& name, const Value& tensor, size_t axes, size_t axis);
// Dense and row-major. Throws OtherNet unless the tensor is one of that shape and a floating type; or Malformed.
std::vector<float> floats_of(const std::string& name, const Value& tensor, const std::vector<int64_t>& shape,
                             MemoryBudget& budget);
StoredTensor stored(std::string name, std::vector<int64_t> shape, std::vector<float> values);

}  // namespace candor::weights::torch7
