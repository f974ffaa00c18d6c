#pragma once

#include "engine/batch_plan.h"

// How work is dealt out to the ranks: in stretches that follow each other, the longer ones first.
namespace candor {

struct Stretch {
  int64_t first = 0;
  int64_t size = 0;
};

Stretch stretch_of(int64_t count, int64_t index, int64_t takers);
Stretch own_stretch(int64_t count);
int64_t largest_share(int64_t count);

// Where this rank's part of a batch lies in the whole.
struct Share {
  SampleId first_of_whole = 0;
  int64_t first_row = 0;
  int64_t whole_rows = 0;
  // A batch with fewer samples than ranks has none for this one. It keeps in step on a sample that counts for nothing.
  bool is_stand_in = false;
};

// Cuts each batch down to this rank's part. With one rank, that changes nothing and there are no shares.
std::vector<Share> share_out(BatchPlan& plan);

}  // namespace candor
