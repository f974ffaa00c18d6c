#include "recipes/caffe/stream.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/stack.h>

#include "engine/pretrained/tensor_file.h"
#include "recipes/caffe/drawing.h"

namespace candor::caffe {
namespace {

// The values are uniform from 0 to 1, except where a layer takes classes.
std::vector<Array> generated_sample(const Feed& feed, Rng rng) {
  std::vector<Array> tops;
  for (const Shape& shape : feed.shapes) {
    Array& top = tops.emplace_back(shape, std::vector<float>(count_of(shape)));
    for (float& value : top.values) value = static_cast<float>(rng.uniform());
  }
  for (const Demand& demand : feed.demands) {
    for (int64_t i = 0; demand.kind == Demand::Kind::Classes && i < demand.count; ++i)
      tops[demand.top].values[demand.first + i] = static_cast<float>(rng.below(demand.classes));
  }
  return tops;
}

}  // namespace

int64_t Stream::row_at(size_t feed, int64_t place) const {
  const Feed& own = setup_.feeds[feed];
  const int64_t rows = std::ssize(own.survey.rows);
  if (own.most_skipped > 0) place += order_.fork("skip").fork(feed).below(own.most_skipped);
  return own.survey.rows[own.shuffles ? shuffled_index(own.survey, place % rows, order_.fork(feed).fork(place / rows))
                                      : place % rows];
}

Origin Stream::origin(SampleId id) const {
  const Feed* feed = setup_.main_feed();
  if (feed == nullptr || !feed->has_samples()) return {.sample = fmt::format("generated sample {}", id)};
  return feed->source->origin(row_at(feed - setup_.feeds.data(), id));
}

Tensors Stream::load(SampleId id, Rng rng) const {
  Tensors tensors;
  for (size_t index = 0; index < setup_.feeds.size(); ++index) {
    const Feed& feed = setup_.feeds[index];
    const int64_t place = id * feed.batch_size / setup_.batch_size();
    const size_t end = tensors.size() + feed.tops.size();
    if ((id + 1) * feed.batch_size / setup_.batch_size() > place) {
      for (const Array& top : feed.has_samples() ? feed.source->load(row_at(index, place), rng.fork(index))
                                                 : generated_sample(feed, rng.fork(index)))
        tensors.push_back(tensor_from(top));
    }
    tensors.resize(end);
  }
  return tensors;
}

Tensors Stream::collate(const std::vector<Tensors>& samples) const {
  Tensors batch;
  for (size_t top = 0; top < samples.front().size(); ++top) {
    Tensors rows;
    for (const Tensors& sample : samples) {
      if (sample[top].defined()) rows.push_back(sample[top]);
    }
    batch.push_back(rows.empty() ? at::empty({0}) : at::stack(rows));
  }
  return batch;
}

std::optional<exhibit::Card> Stream::draw_loaded(const Tensors& sample) const { return draw_tops(setup_, sample); }

Blobs Stream::blobs_of(const Batch& batch, at::Device device) const {
  Blobs blobs;
  auto tensor = batch.tensors.begin();
  for (const Feed& feed : setup_.feeds) {
    for (const std::string& top : feed.tops) blobs[top] = (tensor++)->to(device);
  }
  return blobs;
}

}  // namespace candor::caffe
