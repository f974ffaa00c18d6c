#include "guard/symptoms.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "diag/phrases.h"
#include "guard/births.h"
#include "rules/indices.h"

namespace candor::guard {
namespace {

constexpr size_t kMostOperandsShown = 4;

Diagnosis bare_facts(const Symptom& symptom, Code code, std::string fix) {
  Diagnosis diagnosis{.finding = {.code = code, .message = symptom.summary, .fix = std::move(fix)},
                      .site = symptom.site};
  if (symptom.subject.empty() || symptom.operands.empty()) return diagnosis;
  Words shown;
  for (const Operand& operand : symptom.operands) {
    if (shown.size() < kMostOperandsShown) shown.push_back(operand.text());
  }
  diagnosis.finding.related.push_back({.note = fmt::format("{} is given {}", symptom.subject, fmt::join(shown, ", "))});
  return diagnosis;
}

bool is_weight(const Operand& operand) {
  const Record* writer = tape().find(operand.writer);
  return operand.requires_grad && (writer == nullptr || !writer->is_in_graph());
}

std::optional<Diagnosis> explain_non_finite(const Symptom& symptom) {
  if (!symptom.says({" nan", "nan ", "`nan`", "nan,", " inf ", "finite", "infinity", "invalid values", "converge",
                     "positive-definite", "assertionerror", "invalid numeric"}) &&
      !symptom.text.ends_with(" inf")) {
    return std::nullopt;
  }
  for (const Operand& operand : symptom.operands) {
    auto diagnosis = diagnose_non_finite(operand, symptom.site, "then fails: " + symptom.summary);
    // A bare assertion may be about anything, and data may hold NaN for good reasons.
    const bool is_unrelated = symptom.says({"assertionerror"}) && !symptom.says({"nan", "inf"}) && operand.numel() > 1;
    if (diagnosis && !is_unrelated) return diagnosis;
  }
  return std::nullopt;
}

std::optional<Diagnosis> explain_memory(const Symptom& symptom) {
  if (!symptom.says({"out of memory", "can't allocate memory"})) return std::nullopt;
  return bare_facts(symptom, Code::OutOfMemory, "use smaller batches or inputs, and evaluate under torch.no_grad()");
}

std::optional<Diagnosis> explain_small_batch(const Symptom& symptom) {
  if (!symptom.says({"more than 1 value per channel"})) return std::nullopt;
  Diagnosis diagnosis =
      bare_facts(symptom, Code::BatchTooSmall,
                 "pass drop_last=True to the DataLoader, use larger batches, or call eval() to predict");
  diagnosis.finding.message = "batch norm is training on a single value for each channel";
  if (const Words batch = ask("batch"); !batch.empty()) diagnosis.finding.cause = batch[0];
  return diagnosis;
}

std::optional<Diagnosis> explain_small_input(const Symptom& symptom) {
  if (!symptom.says(
          {"too small", "smaller than kernel", "kernel size can't be greater", "more than 1 spatial element"}) ||
      symptom.operands.empty() || symptom.operands[0].rank() < 3) {
    return std::nullopt;
  }
  Diagnosis diagnosis =
      bare_facts(symptom, Code::InputTooSmall, "use a larger input, or pool and stride less along that axis");
  const Operand& input = symptom.operands[0];
  diagnosis.finding.message = fmt::format("an input of {} is too small for {}", shape_text(input.sizes),
                                          symptom.subject.empty() ? "this layer" : symptom.subject);
  diagnosis.finding.related = {{.note = symptom.summary}};
  diagnosis.blame = blame(input);
  Words sizes;
  for (const Operand* map = &input; map != nullptr && map->rank() == input.rank();) {
    const std::string size = shape_text(std::span(map->sizes).subspan(2));
    if (sizes.empty() || sizes.front() != size) sizes.insert(sizes.begin(), size);
    const Record* writer = tape().find(map->writer);
    map = writer == nullptr || writer->inputs.empty() ? nullptr : writer->inputs.data();
  }
  if (sizes.size() > 1)
    diagnosis.finding.cause = fmt::format("the layers before it shrink {}", fmt::join(sizes, " to "));
  return diagnosis;
}

// Notes where an operand got its type: the earliest place at which its values had it.
void trace_type(Diagnosis& diagnosis, const Operand& operand) {
  const Record* source = tape().find(operand.writer);
  while (source != nullptr) {
    const auto inputs = std::span(source->inputs).subspan(source->operation->overwrites ? 1 : 0);
    const auto same = std::ranges::find_if(
        inputs, [&](const Operand& input) { return input.type == operand.type && input.rank() > 0; });
    if (same == inputs.end() || tape().find(same->writer) == nullptr) break;
    source = tape().find(same->writer);
  }
  if (source == nullptr) return;
  if (source->batch == 0) {
    diagnosis.notes.push_back({source->site, "is where it is first " + type_text(operand.type)});
    return;
  }
  diagnosis.finding.cause = "the DataLoader gives it as " + type_text(operand.type);
  if (operand.type == at::kDouble) diagnosis.finding.cause += ", as it does Python's floats and NumPy's default arrays";
}

std::optional<Diagnosis> explain_types(const Symptom& symptom) {
  if (!symptom.says({"dtype", "scalar type", "input type", "result type", "not implemented for '",
                     "tensors used as indices", "of type long", "longtensor", "labels of type",
                     "must have the type"})) {
    return std::nullopt;
  }
  Diagnosis diagnosis =
      bare_facts(symptom, Code::DtypeMismatch,
                 "convert it with .to(dtype): labels and indices are int64, and inputs have the weights' type");
  const auto weight = std::ranges::find_if(symptom.operands, is_weight);
  const bool has_weight = weight != symptom.operands.end();
  const auto odd = std::ranges::find_if(symptom.operands, [&](const Operand& operand) {
    return !is_weight(operand) && (has_weight ? operand.type != weight->type : !operand.requires_grad);
  });
  if (odd == symptom.operands.end()) return diagnosis;
  if (has_weight && !symptom.says({"indices"})) {
    diagnosis.finding.message = fmt::format("an input of {} meets weights of {}", odd->text(), type_text(weight->type));
    diagnosis.finding.fix = fmt::format("convert the input with .to(torch.{})", type_text(weight->type));
  }
  if (!symptom.subject.empty() || has_weight) trace_type(diagnosis, *odd);
  return diagnosis;
}

std::optional<Diagnosis> explain_devices(const Symptom& symptom) {
  const bool names_two_types = symptom.says({"should be the same"}) && symptom.says({"torch.cuda."}) &&
                               std::ranges::any_of(symptom.operands, [](const Operand& operand) {
                                 return operand.device.is_cpu() && operand.rank() > 0;
                               });
  if (!names_two_types && !symptom.says({"same device", "different from other tensors on",
                                         "device type tensor to numpy", "either on cpu or on"}))
    return std::nullopt;
  Diagnosis diagnosis = bare_facts(symptom, Code::DeviceMismatch, "move it with .to(device), and keep the result");
  const auto remote =
      std::ranges::find_if(symptom.operands, [](const Operand& operand) { return !operand.device.is_cpu(); });
  if (symptom.says({"to numpy"})) diagnosis.finding.fix = "call .cpu() before .numpy()";
  if (remote == symptom.operands.end() || symptom.subject.empty()) return diagnosis;
  const auto odd = std::ranges::find_if(symptom.operands, [&](const Operand& operand) {
    return operand.device != remote->device && (operand.rank() > 0 || !operand.device.is_cpu());
  });
  if (odd == symptom.operands.end()) return diagnosis;
  diagnosis.finding.message = fmt::format("{} is given {} on {}, beside {} on {}", symptom.subject, odd->text(),
                                          odd->device.str(), remote->text(), remote->device.str());
  diagnosis.finding.related.clear();
  diagnosis.finding.fix = fmt::format("move it with .to('{}'), and keep the result", remote->device.str());
  if (const Record* writer = tape().find(odd->writer); is_weight(*odd)) {
    diagnosis.finding.cause = "it is a weight that was not moved";
    diagnosis.finding.fix = "call .to(device) on the model; keep its layers in an nn.ModuleList, and not in a list";
  } else if (writer != nullptr && writer->batch != 0) {
    diagnosis.finding.cause = "it comes from the DataLoader, and was not moved";
  } else if (writer != nullptr) {
    diagnosis.notes.push_back({writer->site, "makes it on " + odd->device.str()});
  }
  return diagnosis;
}

std::optional<Diagnosis> explain_empty_operand(const Symptom& symptom) {
  const bool says_so =
      symptom.says({"empty", "non-zero size", "numel()", "0 elements", "size 0", "greater than 0", "larger than 0"});
  const auto empty = std::ranges::find(symptom.operands, 0, &Operand::numel);
  if (empty == symptom.operands.end() || (symptom.subject.empty() && !says_so)) return std::nullopt;
  Diagnosis diagnosis =
      bare_facts(symptom, Code::EmptyTensor, "handle the empty case before this line, or leave such samples out");
  diagnosis.finding.message =
      fmt::format("{} is given an empty tensor of shape {}", symptom.subject.empty() ? "this line" : symptom.subject,
                  shape_text(empty->sizes));
  diagnosis.finding.related = {{.note = symptom.summary}};
  diagnosis.blame = blame(*empty);
  return diagnosis;
}

std::optional<Diagnosis> explain_empty_sequence(const Symptom& symptom) {
  if (symptom.subject != "pack_padded_sequence") return std::nullopt;
  const auto empty = rules::spread_of(symptom.operands.at(1).revive().le(0));
  if (empty.empty()) return std::nullopt;
  return Diagnosis{.finding = {.code = Code::EmptyTensor,
                               .message = "pack_padded_sequence is given an empty sequence, of length 0",
                               .fix = "leave out empty sequences, or give each at least one token"},
                   .site = symptom.site,
                   .blame = blame(symptom.operands[1], empty)};
}

// torch.distributions tests its arguments in Python, and leaves a mask of the valid ones beside them.
std::optional<Diagnosis> explain_support(const Symptom& symptom) {
  if (!symptom.says({"within the support", "satisfy the constraint"})) return std::nullopt;
  const auto mask = std::ranges::find(symptom.operands, at::kBool, &Operand::type);
  const at::Tensor valid = mask == symptom.operands.end() ? at::Tensor() : mask->revive();
  if (!valid.defined()) return std::nullopt;
  const Code code = symptom.says({"integerinterval"}) ? Code::LabelOutOfRange : Code::ProgramFailed;
  Diagnosis diagnosis = bare_facts(symptom, code, "keep the values inside that range");
  const std::vector<int64_t> elements = rules::spread_of(valid.logical_not());
  const auto values = std::ranges::find_if(symptom.operands, [&](const Operand& operand) {
    return operand.type != at::kBool && operand.sizes == mask->sizes;
  });
  if (elements.empty()) return diagnosis;
  diagnosis.blame = blame(values == symptom.operands.end() ? *mask : *values, elements);
  if (const at::Tensor given = values == symptom.operands.end() ? at::Tensor() : values->revive(); given.defined()) {
    diagnosis.finding.message +=
        " " + number_text(given.flatten()[elements[0]].item<double>()) + position_text(mask->sizes, elements[0]);
  }
  return diagnosis;
}

std::optional<Diagnosis> explain_leaf_write(const Symptom& symptom) {
  if (!symptom.says({"leaf variable that requires grad"})) return std::nullopt;
  return bare_facts(symptom, Code::InPlaceWrite, "change parameters under torch.no_grad(), or clone() first");
}

// The larger size in "tensor a (600) must match the size of tensor b (512)": it may be one long sample's.
int64_t larger_size_in(const std::string& text) {
  const size_t middle = text.find(") must match the ");
  const size_t second = text.find('(', middle);
  const size_t first = text.rfind('(', middle);
  if (first == std::string::npos || second == std::string::npos) return 0;
  return std::max(std::strtol(&text[first + 1], nullptr, 10), std::strtol(&text[second + 1], nullptr, 10));
}

std::optional<Diagnosis> explain_shapes(const Symptom& symptom) {
  if (!symptom.says({"shape", "size", "dimension", "channels", "-d ", "d input", "d tensor", "too many indices",
                     "0-dim", "dim "})) {
    return std::nullopt;
  }
  if (symptom.says({"out of bounds"}))
    return bare_facts(symptom, Code::IndexOutOfRange, "keep the index below that size");
  Diagnosis diagnosis = bare_facts(symptom, Code::ShapeMismatch, "make the shapes agree where they are set");
  diagnosis.sample_length = larger_size_in(symptom.text);
  if (const Words batch = ask("short_batch"); !batch.empty()) {
    diagnosis.finding.related.push_back({.note = batch[0]});
    diagnosis.finding.fix = "take the batch size from the input, or pass drop_last=True; else " + diagnosis.finding.fix;
  }
  if (symptom.subject.empty()) return diagnosis;
  for (const Operand& operand : symptom.operands) {
    const Record* writer = tape().find(operand.writer);
    if (writer == nullptr || is_weight(operand) || diagnosis.notes.size() >= 2) continue;
    if (diagnosis.blame.empty()) diagnosis.blame = blame(operand);
    if (writer->batch != 0 || writer->site.user.file == nullptr) continue;
    diagnosis.notes.push_back(
        {writer->site, fmt::format("makes the {}, with {}", shape_text(operand.sizes), writer->operation->name)});
  }
  // Among many tensors that are to be joined, the odd one is at fault.
  const auto is_alone = [&](const Operand& operand) {
    return std::ranges::count(symptom.operands, operand.sizes, &Operand::sizes) == 1;
  };
  if (symptom.operands.size() > 2 && (symptom.subject == "stack" || symptom.subject == "cat")) {
    const bool has_odd_one = std::ranges::count_if(symptom.operands, is_alone) == 1;
    diagnosis.blame = has_odd_one ? blame(*std::ranges::find_if(symptom.operands, is_alone)) : Blame();
  }
  return diagnosis;
}

}  // namespace

Diagnosis explain(const Symptom& symptom) {
  for (const auto explanation :
       {explain_in_place_write, explain_reused_graph, explain_missing_graph, explain_memory, explain_devices,
        explain_empty_sequence, explain_non_finite, explain_support, explain_leaf_write, explain_small_batch,
        explain_empty_operand, explain_small_input, explain_types, explain_shapes}) {
    if (symptom.operands.empty() && (explanation == explain_types || explanation == explain_shapes)) continue;
    if (auto diagnosis = explanation(symptom)) return *diagnosis;
  }
  Diagnosis diagnosis = bare_facts(symptom, Code::ProgramFailed, "");
  if (symptom.subject.empty() || symptom.operands.empty()) return diagnosis;
  // This one is given a status for each matrix of the batch.
  const at::Tensor statuses = symptom.subject == "linalg_check_errors" ? symptom.operands[0].revive() : at::Tensor();
  diagnosis.blame =
      blame(symptom.operands[0], statuses.defined() ? rules::spread_of(statuses) : std::vector<int64_t>());
  return diagnosis;
}

}  // namespace candor::guard
