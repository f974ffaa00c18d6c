#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "weights/bytes.h"
#include "weights/torch7_parser.h"

// Inspects the modules of Torch7's nn package, and converts the two supported models.
namespace candor::weights::torch7 {

// Thrown if a valid file holds a different architecture from the expected one. what() says where it differs.
class OtherNet : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Whether `module` is an nn.NAME or a cudnn.NAME.
bool is_a(const Value& module, std::string_view name);
// Whether `module` is the identity at inference time: an Identity, or inverted dropout.
bool has_no_effect(const Value& module);
// Returns the modules inside a container or a decorator.
std::vector<const Value*> children_of(const Value& module);
// Returns the leaf modules in order, each once.
std::vector<const Value*> layers_of(const Value& module);

// Describes a value, as in "an nn.Sequential of 3 SpatialConvolution and 2 ReLU" or "a FloatTensor of 100x28x28".
std::string described(const Value& value);
// Like described(), but without the contents of a module or a table.
std::string named(const Value& value);

// Returns the size of one axis of a tensor. Throws OtherNet unless the tensor has `axes` axes.
int64_t size_of(const std::string& name, const Value& tensor, size_t axes, size_t axis);
// Copies a tensor to row-major floats. Throws OtherNet unless it is floating-point and of that shape; or Malformed.
std::vector<float> floats_of(const std::string& name, const Value& tensor, const std::vector<int64_t>& shape,
                             MemoryBudget& budget);

// The conversions below give float32 tensors, with the recipes' parameter names and PyTorch's layouts.
// They throw OtherNet or Malformed.

// Qure.ai's U-Net, of any width and with any numbers of channels and classes.
bool resembles_unet(const Value& net);
std::vector<StoredTensor> unet_tensors(const Value& net, MemoryBudget& budget);

// neuralconvo's model. The first tensor is an embedding. It and the head have a row for each token id; 0 is padding.
bool resembles_seq2seq(const Value& model);
std::vector<StoredTensor> seq2seq_tensors(const Value& model, MemoryBudget& budget);

// Reads the vocab.t7 beside `model`, which must have `words` words, as a JSON array indexed by id. Throws Fault.
std::string vocabulary_beside(const Path& model, int64_t words);

}  // namespace candor::weights::torch7
