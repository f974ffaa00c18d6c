#pragma once

#include "engine/schedule.h"
#include "formats/json.h"
#include "nn/parameters.h"

// A checkpoint is a safetensors file; docs/formats.md describes it.
namespace candor {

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
};

struct CheckpointHeader {
  std::string recipe;
  Json spec;
  Position position;
  Json settings;     // the options that shape results
  Json environment;  // what else an exact resume depends on
  std::string data_digest;
};

struct Checkpoint {
  CheckpointHeader header;
  nn::NamedTensors weights;
  nn::NamedTensors optimizer_state;
};

// Atomic, and equal checkpoints give equal bytes. Throws Fault: write-failed.
void write_checkpoint(const Path& path, const Checkpoint& checkpoint);

// Throws Fault: file-missing, checkpoint-damaged or format-too-new.
Checkpoint read_checkpoint(const Path& path);
// The same without a copy: its tensors are views of the file, and may only be read.
Checkpoint view_checkpoint(const Path& path);

}  // namespace candor
