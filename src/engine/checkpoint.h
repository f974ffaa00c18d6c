#pragma once

#include "engine/schedule.h"
#include "formats/json.h"
#include "nn/parameters.h"

// A checkpoint is a safetensors file; docs/formats.md describes it.
namespace candor {

// What tells whether a run has diverged.
struct LossTrend {
  double ceiling = 0;  // a loss above it is wild; 0 before the first step
  double level = 0;    // a moving mean
  int64_t onset = 0;   // the first step of the present rise, or 0
  int64_t onset_epoch = 0;
  double level_before = 0;
  double peak = 0;
  int64_t wild_steps = 0;  // in a row
  bool has_diverged = false;
};

struct Rollback {
  int64_t onset = 0;
  int64_t back_to = 0;
};

// With the seed, all that decides what a run does next.
struct Position {
  int64_t step = 0;     // updates made
  int64_t epoch = 0;    // epochs finished
  int64_t samples = 0;  // trained on in this epoch
  int64_t records = 0;  // lines of metrics.jsonl
  int64_t evaluated_step = -1;
  int64_t best_step = -1;
  double best_score = 0;
  double best_loss = 0;
  int64_t epochs_since_best = 0;
  Plateau plateau;
  LossTrend trend;
  std::vector<Rollback> rollbacks;
};

Json position_json(const Position& position);
Position position_from(const Json& stored);

// Raised when some files are read otherwise than before, so that the digest of the same data may differ.
constexpr int64_t kReadersVersion = 2;

struct CheckpointHeader {
  std::string recipe;
  Json spec;
  Position position;
  Json settings;     // the options that shape results
  Json environment;  // what else an exact resume depends on
  std::string data_digest;
  int64_t readers = kReadersVersion;  // 1 if the file does not say
};

struct Checkpoint {
  CheckpointHeader header;
  nn::NamedTensors weights;
  nn::NamedTensors optimizer_state;
};

Json header_json(const CheckpointHeader& header);
CheckpointHeader header_from(const Json& stored);

// Atomic, and equal checkpoints give equal bytes. Throws Fault: write-failed.
void write_checkpoint(const Path& path, const Checkpoint& checkpoint);

// Throws Fault: file-missing, checkpoint-damaged or format-too-new.
Checkpoint read_checkpoint(const Path& path);
// The same without a copy: its tensors are views of the file, and may only be read.
Checkpoint view_checkpoint(const Path& path);

}  // namespace candor
