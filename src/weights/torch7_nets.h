#pragma once

#include <string>
#include <vector>

#include "weights/bytes.h"
#include "weights/torch7_value.h"

// The two nets that are read from Torch7 files, as float32 tensors under the recipes' names and in PyTorch's layouts.
// The conversions throw OtherNet or Malformed.
namespace candor::weights::torch7 {

// Qure.ai's U-Net, of any width and with any numbers of channels and classes.
bool resembles_unet(const Value& net);
std::vector<StoredTensor> unet_tensors(const Value& net, MemoryBudget& budget);

// neuralconvo's model. The first tensor is an embedding. It and the head have a row for each id, 0 being the padding.
bool resembles_seq2seq(const Value& model);
std::vector<StoredTensor> seq2seq_tensors(const Value& model, MemoryBudget& budget);

// The words of the vocab.t7 beside a model of `words` words, as a JSON array by id. Throws Fault.
std::string vocabulary_beside(const Path& model, int64_t words);

}  // namespace candor::weights::torch7
