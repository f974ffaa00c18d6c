#include "engine/checkpoint.h"

#include <fmt/format.h>

#include "diag/finding.h"
#include "diag/phrases.h"
#include "engine/tensor_file.h"
#include "formats/digest.h"

namespace candor {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plateau, drops, stale_epochs, lowest_loss)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LossTrend, ceiling, level, onset, onset_epoch, level_before, peak, wild_steps,
                                   has_diverged)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rollback, onset, back_to)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Position, step, epoch, samples, records, evaluated_step, best_step,
                                                best_score, best_loss, epochs_since_best, plateau, trend, rollbacks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckpointHeader, recipe, spec, position, settings, environment, data_digest,
                                   readers)

namespace {

constexpr int64_t kCheckpointFormat = 1;
constexpr std::string_view kWeights = "model/";
constexpr std::string_view kOptimizer = "optimizer/";

// Maps are stored as they lie in memory, with their second axis last, so that saving copies nothing.
bool is_map(const Tensor& tensor) { return layout_for_rank(tensor.dim()) != at::MemoryFormat::Contiguous; }

std::string checksum_of(const weights::WeightFile& file) {
  Digest digest;
  digest.add(file.texts.at("checkpoint"));
  for (const weights::StoredTensor& tensor : file.tensors) {
    digest.add(fmt::format("{} {} {};", tensor.name, static_cast<int>(tensor.element), shape_text(tensor.shape)))
        .add(tensor.bytes);
  }
  return digest.hex();
}

Fault damaged(const Path& path, std::string cause) {
  return Fault({.code = Code::CheckpointDamaged,
                .where = {.file = path.string()},
                .message = fmt::format("the checkpoint '{}' is damaged", path.string()),
                .cause = std::move(cause),
                .fix =
                    "copy it again from where it came from, or start a new run with another checkpoint in its folder "
                    "as --pretrain-path"});
}

weights::WeightFile read_verified(const Path& path) {
  weights::WeightFile file;
  try {
    file = weights::read_weight_file(path);
  } catch (const Fault& fault) {
    if (fault.finding().code != Code::FileMalformed) throw;
    throw damaged(path, fault.finding().cause.empty() ? fault.finding().message : fault.finding().cause);
  }
  const Json header = Json::parse(file.texts["checkpoint"], nullptr, false);
  if (!header.is_object() || !header.value("format", Json()).is_number_integer())
    throw damaged(path, "it has no candor header");
  require_known_format(path, header.at("format"), kCheckpointFormat);
  if (file.texts["checksum"] != checksum_of(file)) throw damaged(path, "its contents do not match its checksum");
  return file;
}

}  // namespace

Json position_json(const Position& position) { return position; }
Position position_from(const Json& stored) { return stored.get<Position>(); }
Json header_json(const CheckpointHeader& header) { return header; }
CheckpointHeader header_from(const Json& stored) {
  Json whole = stored;
  whole.emplace("readers", 1);
  return whole.get<CheckpointHeader>();
}

void write_checkpoint(const Path& path, const Checkpoint& checkpoint) {
  weights::WeightFile file;
  const auto add = [&](std::string_view prefix, const nn::NamedTensors& tensors) {
    for (const auto& [name, value] : tensors) {
      file.tensors.push_back(
          stored_form({std::string(prefix) + name, is_map(value) ? value.detach().movedim(1, -1) : value}));
    }
  };
  add(kWeights, checkpoint.weights);
  add(kOptimizer, checkpoint.optimizer_state);
  Json header = {{"format", kCheckpointFormat}};
  header.update(Json(checkpoint.header));
  file.texts["checkpoint"] = json_text(header);
  file.texts["checksum"] = checksum_of(file);
  weights::write_safetensors(path, file);
}

Checkpoint view_checkpoint(const Path& path) {
  const weights::WeightFile file = read_verified(path);
  Checkpoint checkpoint{.header = header_from(Json::parse(file.texts.at("checkpoint")))};
  for (const weights::StoredTensor& stored : file.tensors) {
    const Tensor value = tensor_viewing(stored);
    (stored.name.starts_with(kWeights) ? checkpoint.weights : checkpoint.optimizer_state)
        .push_back({stored.name.substr(stored.name.find('/') + 1), is_map(value) ? value.movedim(-1, 1) : value});
  }
  return checkpoint;
}

Checkpoint read_checkpoint(const Path& path) {
  Checkpoint checkpoint = view_checkpoint(path);
  for (nn::NamedTensors* tensors : {&checkpoint.weights, &checkpoint.optimizer_state}) {
    for (nn::NamedTensor& tensor : *tensors) tensor.value = tensor.value.clone();
  }
  return checkpoint;
}

}  // namespace candor
