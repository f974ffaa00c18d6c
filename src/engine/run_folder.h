#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/event_log.h"
#include "formats/exhibits.h"
#include "formats/files.h"
#include "formats/json.h"

namespace candor {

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
  // There from the start of a run until its first whole checkpoint.
  [[nodiscard]] Path unsaved() const { return checkpoints() / ".unsaved"; }
  [[nodiscard]] Path samples() const { return checkpoints() / "samples.json"; }
  [[nodiscard]] Path best() const { return checkpoints() / "best.safetensors"; }
  [[nodiscard]] Path snapshot(int64_t epoch) const { return folder / ("save_" + std::to_string(epoch) + ".pth"); }

  // The best checkpoint or, with no validation, the last. Throws Fault: file-missing.
  [[nodiscard]] Path model() const;
  // Those that exist of the files that a run would write. `recipe_files` are the recipe's own names.
  [[nodiscard]] std::vector<Path> files_in_the_way(std::span<const std::string> recipe_files) const;
  // A file of trained weights that starting afresh would replace, if the run has saved any.
  [[nodiscard]] std::optional<Path> trained_weights() const;
  // Null if there is none that can be read. Throws Fault: format-too-new.
  [[nodiscard]] Json read_summary() const;
};

// Writes the page of a check into the folder, and returns its path. It never replaces the page of a run.
Path write_check_page(const RunPaths& paths, const Json& summary, const exhibit::Exhibits& exhibits);

// The folders runs/RECIPE-N that exist, the latest first.
std::vector<Path> default_run_folders(const std::string& recipe);
// The one that follows them.
Path next_run_folder(const std::string& recipe);

// Creates that folder at once, so that no other process takes the same. It is removed again if nothing is written
// to it. Throws Fault: write-failed.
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

// The right to write a run. Its functions throw Fault: write-failed.
class RunFolder {
 public:
  // Creates the folder and locks it. Throws Fault: run-locked.
  explicit RunFolder(RunPaths paths);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  [[nodiscard]] const RunPaths& paths() const { return paths_; }

  // Opens metrics.jsonl, less the lines after the first `count`, which the run is about to write again.
  void keep_records(int64_t count, const std::function<void(const Json&)>& see_kept);
  void append(const Json& record);
  // So that a checkpoint never counts lines that a power cut could lose.
  void sync_records();
  [[nodiscard]] int64_t record_count() const { return record_count_; }

  // Gives the last checkpoint, if there is one, a second name, which keeps it when it is replaced.
  void keep_last_as(const Path& name) const;
  // Makes the previous checkpoint the last. What was there stays, under another name.
  void return_to_previous() const;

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
