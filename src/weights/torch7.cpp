#include <fmt/format.h>

#include <utility>

#include "diag/finding.h"
#include "diag/phrases.h"
#include "weights/readers.h"
#include "weights/torch7_modules.h"

namespace candor::weights {
namespace {

[[noreturn]] void throw_other_content(const Path& path, const torch7::Document& document, std::string cause) {
  const torch7::Value& root = *document.roots.front();
  std::string content = torch7::described(root);
  if (document.roots.size() > 1) content += ", and then " + counted(std::ssize(document.roots) - 1, "more value");
  const bool is_vocabulary = !root["id2word"].is_nil();
  throw Fault({.code = Code::WeightsMismatch,
               .where = {.file = path.string()},
               .message = fmt::format("'{}' is a Torch7 file that holds {}", path.string(), content),
               .cause = std::move(cause),
               .fix = is_vocabulary ? "this is a vocabulary: name the model.t7 beside it"
                                    : "name another file of weights, or train a new model"});
}

}  // namespace

WeightFile read_torch7(const Path& path, std::string_view bytes) {
  const torch7::Document document = torch7::parse(bytes);
  const torch7::Value& root = *document.roots.front();
  const bool is_seq2seq = torch7::resembles_seq2seq(root);
  if (!is_seq2seq && !torch7::resembles_unet(root)) {
    throw_other_content(path, document, "from Torch7, candor reads only Qure.ai's U-Net and neuralconvo's model");
  }
  MemoryBudget budget(bytes.size());
  WeightFile file{.texts = {{"torch7", is_seq2seq ? "seq2seq" : "unet"}}};
  try {
    file.tensors = is_seq2seq ? torch7::seq2seq_tensors(root, budget) : torch7::unet_tensors(root, budget);
  } catch (const torch7::OtherNet& difference) {
    const char* expected = is_seq2seq ? "neuralconvo's last model" : "Qure.ai's U-Net";
    throw_other_content(path, document, fmt::format("it differs from {}: {}", expected, difference.what()));
  }
  if (is_seq2seq) file.texts["vocabulary"] = torch7::vocabulary_beside(path, file.tensors.front().shape.front() - 1);
  return file;
}

}  // namespace candor::weights
