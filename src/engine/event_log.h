#pragma once

#include <cstdio>
#include <memory>

#include "formats/files.h"
#include "formats/json_fwd.h"

namespace candor {

// metrics.jsonl once more, as an event file for TensorBoard. Its functions throw Fault: write-failed.
class EventLog {
 public:
  // Starts a new file with the lines that `metrics` has, beside it, and empties the earlier one. A TensorBoard that is
  // watching forgets the steps that a resume took back only if another file begins.
  explicit EventLog(const Path& metrics);

  // A line of metrics.jsonl.
  void append(const Json& record);

 private:
  void write_event(double wall_time, std::string_view fields);
  void flush();

  Path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace candor
