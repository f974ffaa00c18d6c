#pragma once

#include <string_view>

#include "weights/bytes.h"
#include "weights/weight_file.h"

// One reader a format. All throw Malformed.
namespace candor::weights {

bool is_safetensors(std::string_view bytes);
WeightFile read_safetensors(const SharedBytes& file);

// torch.save since PyTorch 1.6.
bool is_zip(std::string_view bytes);
WeightFile read_torch_zip(const Path& path, std::string_view bytes);

// torch.save before that.
bool is_torch_stream(std::string_view bytes);
WeightFile read_torch_stream(const SharedBytes& file);

// Lua Torch's torch.save. Also throws Fault, for a sound file of another net and for the vocab.t7 beside a chatbot.
bool is_torch7(std::string_view bytes);
WeightFile read_torch7(const Path& path, std::string_view bytes);

// Throws if the file is empty, or plainly of some kind that holds no weights. `wanted` is as "a .caffemodel".
void throw_if_other_kind(std::string_view bytes, std::string_view wanted);
// Says what a file in none of these formats is.
[[noreturn]] void throw_foreign(std::string_view bytes);

}  // namespace candor::weights
