#pragma once

#include <cstdio>
#include <memory>

#include "formats/files.h"
#include "formats/json_fwd.h"

namespace candor {

// Mirrors metrics.jsonl as an event file for TensorBoard. Its functions throw Fault: write-failed.
class EventLog {
 public:
  // Starts a new event file beside `metrics`, with the records that it has so far, and empties the previous one. A
  // running TensorBoard drops the steps that a resume discarded only when a new file appears.
  explicit EventLog(const Path& metrics);

  // Appends one record of metrics.jsonl.
  void append(const Json& record);

 private:
  void write_event(double wall_time, std::string_view fields);
  void flush();

  Path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace candor
