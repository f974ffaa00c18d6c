#pragma once

#include <memory>

#include "formats/array.h"
#include "formats/json_fwd.h"
#include "ops/rng.h"
#include "recipes/caffe/data/transform.h"
#include "recipes/caffe/definition/places.h"

namespace candor::caffe {

// Receives what a source finds as it reads the rows of one part. Indices count from 0 within the part.
class RowSink {
 public:
  virtual ~RowSink() = default;
  // `stored` has the values of each top that reaches the net as it is stored. `shape` is that of the first top after
  // its transform. Rows with equal `content` are copies, unless it is empty.
  virtual void add(int64_t index, std::span<const std::span<const float>> stored, const Shape& shape,
                   std::string_view content) = 0;
  virtual void fail(int64_t index, const Finding& finding) = 0;
};

// The samples behind one data layer. Any thread may call the const functions.
class Source {
 public:
  // Rows that are inspected, and cached, together.
  struct Part {
    Path file;
    std::vector<int64_t> rows;
    std::string description;  // of all that decides the result, except the file's contents
  };

  virtual ~Source() = default;

  [[nodiscard]] virtual int64_t size() const = 0;
  [[nodiscard]] virtual Origin origin(int64_t row) const = 0;
  // Returns one array for each top. Throws Fault.
  [[nodiscard]] virtual std::vector<Array> load(int64_t row, Rng rng) const = 0;
  // Returns the shapes of one row's tops, before any transform. It may be called before inspect(). Throws Fault.
  [[nodiscard]] virtual std::vector<Shape> raw_shapes(int64_t row) const = 0;

  [[nodiscard]] virtual std::vector<Part> parts() const = 0;
  // Reads every row of a part, and returns the facts to cache and pass to learn(). Throws Fault if none of the rows can
  // be used.
  virtual Json inspect(const Part& part, RowSink& sink) const = 0;
  virtual void learn(const Part& /*part*/, const Json& /*facts*/) {}
  // Whether a shuffle should finish each part before the next.
  [[nodiscard]] virtual bool prefers_whole_parts() const { return false; }
};

// The size at which an ImageData or a VideoData layer reads its files.
struct Framing {
  int64_t channels = 3;
  std::optional<int64_t> length;  // of a clip; none for pictures
  int64_t height = 0;             // 0 keeps each file's size
  int64_t width = 0;
};

struct ListedSample {
  Path path;
  int64_t first_frame = 1;
  float label = 0;
  Origin origin;
};

// Whether the fault lies in one file's bytes, so that no other file shares its cause.
inline bool is_about_one_file(const Finding& finding) {
  return finding.code == Code::SampleUnreadable || finding.code == Code::SampleTruncated ||
         finding.code == Code::LimitExceeded;
}

// These report a bad file or line, and leave it out. They throw Fault if nothing can be read.
std::vector<Sourced<Path>> read_file_list(const Path& list, const Places& places);
std::vector<ListedSample> read_sample_list(const Path& list, const std::string& root, bool has_frames,
                                           const Places& places, bool skip_bad, Findings& findings);

std::shared_ptr<Source> hdf5_source(const std::vector<Sourced<Path>>& files, const std::vector<std::string>& tops,
                                    bool skip_bad, Findings& findings);
// With `channels` 0, encoded pictures keep their own.
std::shared_ptr<Source> lmdb_source(const Path& path, int channels, const Transform& transform);
std::shared_ptr<Source> listed_source(std::vector<ListedSample> samples, const Framing& framing,
                                      const Transform& transform);

}  // namespace candor::caffe
