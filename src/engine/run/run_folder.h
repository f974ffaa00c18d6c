#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/run/event_log.h"
#include "formats/exhibits.h"
#include "formats/files.h"
#include "formats/json.h"

namespace candor {

// Whether anything has this name, even a broken symlink.
bool is_there(const Path& path);

// Where a run keeps its files; docs/formats.md describes them.
struct RunPaths {
  Path folder;

  [[nodiscard]] Path config() const { return folder / "config.toml"; }
  [[nodiscard]] Path metrics() const { return folder / "metrics.jsonl"; }
  [[nodiscard]] Path summary() const { return folder / "summary.json"; }
  [[nodiscard]] Path report() const { return folder / "report.html"; }
  [[nodiscard]] Path exhibits() const { return folder / "exhibits.json"; }
  [[nodiscard]] Path checkpoints() const { return folder / "checkpoints"; }
  [[nodiscard]] Path last() const { return checkpoints() / "last.safetensors"; }
  [[nodiscard]] Path previous() const { return checkpoints() / "previous.safetensors"; }
  [[nodiscard]] Path good() const { return checkpoints() / "good.safetensors"; }
  [[nodiscard]] Path launch() const { return checkpoints() / ".launch"; }
  // A marker file that exists from the start of a run until its first complete checkpoint.
  [[nodiscard]] Path unsaved() const { return checkpoints() / ".unsaved"; }
  [[nodiscard]] Path samples() const { return checkpoints() / "samples.json"; }
  [[nodiscard]] Path best() const { return checkpoints() / "best.safetensors"; }
  [[nodiscard]] Path snapshot(int64_t epoch) const { return folder / ("save_" + std::to_string(epoch) + ".pth"); }

  // The best checkpoint or, with no validation, the last. Throws Fault: file-missing.
  [[nodiscard]] Path model() const;
  // Returns the existing files that a new run would overwrite. `recipe_files` names the recipe's own files.
  [[nodiscard]] std::vector<Path> files_in_the_way(std::span<const std::string> recipe_files) const;
  // Returns a file of trained weights that a new run would overwrite, if there is one.
  [[nodiscard]] std::optional<Path> trained_weights() const;
  // Returns null if summary.json is missing or unreadable. Throws Fault: format-too-new.
  [[nodiscard]] Json read_summary() const;
  // Returns the training samples' digests, or none if the file is missing or damaged. Throws Fault: format-too-new.
  [[nodiscard]] std::set<std::string> read_trained_samples() const;
};

// Writes the report of `candor check` into the folder, and returns its path. It never replaces a run's report.
Path write_check_page(const RunPaths& paths, const Json& summary, const exhibit::Exhibits& exhibits);

// The folders runs/RECIPE-N that exist, the latest first.
std::vector<Path> default_run_folders(const std::string& recipe);
// Returns the next unused runs/RECIPE-N.
Path next_run_folder(const std::string& recipe);

// Creates the next runs/RECIPE-N at once, so that no other process takes it. The destructor removes the folder if
// nothing was written to it. Throws Fault: write-failed.
class ReservedFolder {
 public:
  explicit ReservedFolder(const std::string& recipe);
  ReservedFolder(const ReservedFolder&) = delete;
  ReservedFolder& operator=(const ReservedFolder&) = delete;
  ~ReservedFolder();

  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
  bool made_parent_ = false;
};

// A run folder that is locked for writing. Its functions throw Fault: write-failed.
class RunFolder {
 public:
  // Creates the folder and locks it. Throws Fault: run-locked.
  explicit RunFolder(RunPaths paths);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  [[nodiscard]] const RunPaths& paths() const { return paths_; }

  // Opens metrics.jsonl and truncates it to `count` lines. The run is about to write the later ones again.
  void keep_records(int64_t count, const std::function<void(const Json&)>& see_kept);
  void append(const Json& record);
  // Flushes metrics.jsonl to disk, so that a checkpoint never counts lines that a power cut could lose.
  void sync_records();
  [[nodiscard]] int64_t record_count() const { return record_count_; }

  // Links the last checkpoint, if there is one, to `name`, so that it survives being replaced.
  void keep_last_as(const Path& name) const;
  // Makes the previous checkpoint the last. The damaged one is kept as last.damaged.
  void return_to_previous() const;

  // Stores the digests of the training samples, so that a later `eval` can warn if it scores any of them.
  void write_trained_samples(std::span<const std::string> contents) const;
  // Writes summary.json and exhibits.json, and report.html from them.
  void write_summary(const Json& summary, const exhibit::Exhibits& exhibits) const;

 private:
  RunPaths paths_;
  int lock_ = -1;
  int log_ = -1;
  int64_t record_count_ = 0;
  std::optional<EventLog> events_;
};

}  // namespace candor
