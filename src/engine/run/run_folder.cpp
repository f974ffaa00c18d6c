#include "engine/run/run_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "diag/finding.h"
#include "engine/run/checkpoint.h"
#include "formats/junk_files.h"
#include "formats/numbers.h"
#include "formats/paths.h"
#include "report/report.h"

namespace candor {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSummaryFormat = 1;
constexpr int64_t kSamplesFormat = 1;

bool is_snapshot(const Path& path) {
  const std::string stem = path.stem().string();
  return path.extension() == ".pth" && stem.starts_with("save_") && stem.size() > 5 &&
         stem.find_first_not_of("0123456789", 5) == std::string::npos;
}

// Returns the N of runs/RECIPE-N, or 0 for another name.
int64_t run_number(const Path& folder, const std::string& recipe) {
  const std::string name = folder.filename().string();
  return name.starts_with(recipe + "-") ? number_from<int>(name.substr(recipe.size() + 1)).value_or(0) : 0;
}

// Replaces `to` atomically with a hard link, or with a copy on a file system that has no hard links.
void link_or_copy(const Path& from, const Path& to) {
  const Path link = to.parent_path() / ".link";
  ::unlink(link.c_str());
  if (::link(from.c_str(), link.c_str()) == 0) {
    if (::rename(link.c_str(), to.c_str()) != 0) throw_unwritable(to, errno);
    ::unlink(link.c_str());  // rename() leaves it if both names were already the same file
    return;
  }
  std::ifstream original(from, std::ios::binary);
  AtomicFile copy(to);
  for (std::string piece(1 << 20, '\0'); original.read(piece.data(), std::ssize(piece)).gcount() > 0;)
    copy.write({piece.data(), static_cast<size_t>(original.gcount())});
  if (!original.eof()) throw_unreadable(from, errno);
  copy.commit();
}

}  // namespace

bool is_there(const Path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

Path RunPaths::model() const {
  if (is_there(best())) return best();
  if (is_there(last())) return last();
  if (!is_there(folder)) throw_unreadable(folder, ENOENT);
  throw Fault(
      {.code = Code::FileMissing,
       .where = {.file = folder.string()},
       .message = fmt::format("'{}' holds no checkpoint", folder.string()),
       .cause = is_there(config()) ? "its run has not saved one yet" : "it is not a folder that `candor train` wrote",
       .fix = is_folder(folder) ? "name the folder that was given as --out"
                                : "for a file of weights, give a recipe and --weights FILE"});
}

std::vector<Path> RunPaths::files_in_the_way(std::span<const std::string> recipe_files) const {
  std::vector<Path> files = {last(), previous(), good(), best(), samples(), metrics(), summary(), exhibits(), report()};
  for (const std::string& name : recipe_files) files.push_back(folder / name);
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (is_snapshot(entry.path())) files.push_back(entry.path());
  }
  files.push_back(config());  // last, since it marks the folder as a run while the others are removed
  std::erase_if(files, [](const Path& path) { return !is_there(path) || report::is_check_page(path); });
  return files;
}

std::optional<Path> RunPaths::trained_weights() const {
  if (is_there(unsaved())) return std::nullopt;
  for (const Path& file : files_in_the_way({})) {
    if (file.extension() == ".safetensors" || is_snapshot(file)) return file;
  }
  return std::nullopt;
}

Json RunPaths::read_summary() const {
  const Json stored = Json::parse(std::ifstream(summary()), nullptr, false);
  return states_format(stored, summary(), kSummaryFormat) ? stored : Json();
}

std::set<std::string> RunPaths::read_trained_samples() const {
  const Json stored = Json::parse(std::ifstream(samples()), nullptr, false);
  if (!states_format(stored, samples(), kSamplesFormat)) return {};
  std::set<std::string> trained;
  for (const Json& content : stored.value("training", Json::array())) {
    if (content.is_string()) trained.insert(content.get<std::string>());
  }
  return trained;
}

Path write_check_page(const RunPaths& paths, const Json& summary, const exhibit::Exhibits& exhibits) {
  const auto is_free = [](const Path& page) { return !is_there(page) || report::is_check_page(page); };
  Path page = is_free(paths.report()) ? paths.report() : paths.folder / "check.html";
  if (!is_free(page)) throw_unwritable(page, EEXIST);
  report::write_check_page(page, summary, exhibits);
  return page;
}

std::vector<Path> default_run_folders(const std::string& recipe) {
  std::vector<Path> folders;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("runs", ignored)) {
    if (run_number(entry.path(), recipe) > 0) folders.push_back(entry.path());
  }
  std::ranges::sort(folders, std::greater(), [&](const Path& folder) { return run_number(folder, recipe); });
  return folders;
}

Path next_run_folder(const std::string& recipe) {
  const std::vector<Path> taken = default_run_folders(recipe);
  return Path("runs") / fmt::format("{}-{}", recipe, taken.empty() ? 1 : run_number(taken.front(), recipe) + 1);
}

ReservedFolder::ReservedFolder(const std::string& recipe) {
  constexpr int kMostTries = 1000;
  for (int tries = 1;; ++tries) {
    path_ = next_run_folder(recipe);
    if (::mkdir("runs", 0777) == 0) {
      made_parent_ = true;
    } else if (errno != EEXIST) {
      throw_unwritable(path_, errno);
    }

    if (::mkdir(path_.c_str(), 0777) == 0) break;
    // Another process may have taken the number, or have removed an empty "runs".
    if ((errno != EEXIST && errno != ENOENT) || tries == kMostTries) throw_unwritable(path_, errno);
  }
  write_file(path_ / kOutputMarker, "");
}

ReservedFolder::~ReservedFolder() {
  std::error_code ignored;
  if (std::distance(fs::directory_iterator(path_, ignored), {}) > 1) return;
  fs::remove(path_ / kOutputMarker, ignored);
  fs::remove(path_, ignored);
  if (made_parent_) fs::remove("runs", ignored);
}

RunFolder::RunFolder(RunPaths paths) : paths_(std::move(paths)) {
  make_folder(paths_.checkpoints());
  const Path lock = paths_.checkpoints() / ".lock";
  lock_ = ::open(lock.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock_ < 0) throw_unwritable(paths_.folder, errno);
  // Any other failure means a file system without locks, which is no reason not to train.
  if (::flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    ::close(lock_);
    throw Fault({.code = Code::RunLocked,
                 .where = {.file = paths_.folder.string()},
                 .message = fmt::format("another candor is training in '{}'", paths_.folder.string()),
                 .fix = "wait for it or stop it, or pass another --out"});
  }
  AtomicFile::remove_leftovers(paths_.folder);
  AtomicFile::remove_leftovers(paths_.checkpoints());
}

RunFolder::~RunFolder() {
  if (log_ >= 0) ::close(log_);
  ::close(lock_);
}

void RunFolder::keep_records(int64_t count, const std::function<void(const Json&)>& see_kept) {
  AtomicFile kept(paths_.metrics());
  std::ifstream file(paths_.metrics());
  record_count_ = 0;
  for (std::string line; record_count_ < count && std::getline(file, line); ++record_count_) {
    const Json record = Json::parse(line, nullptr, false);
    if (!record.is_object()) break;
    see_kept(record);
    kept.write(line + "\n");
  }
  kept.commit();
  if (log_ >= 0) ::close(log_);
  log_ = ::open(paths_.metrics().c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (log_ < 0) throw_unwritable(paths_.metrics(), errno);
  events_.emplace(paths_.metrics());
}

void RunFolder::append(const Json& record) {
  const std::string line = json_text(record) + "\n";
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = ::write(log_, rest.data(), rest.size());
    if (written < 0) throw_unwritable(paths_.metrics(), errno);
    rest.remove_prefix(written);
  }
  ++record_count_;
  events_.value().append(record);
}

void RunFolder::sync_records() {
  if (::fsync(log_) != 0) throw_unwritable(paths_.metrics(), errno);
}

void RunFolder::keep_last_as(const Path& name) const {
  if (is_there(paths_.last())) link_or_copy(paths_.last(), name);
}

void RunFolder::return_to_previous() const {
  keep_last_as(paths_.checkpoints() / "last.damaged");
  link_or_copy(paths_.previous(), paths_.last());
}

void RunFolder::write_trained_samples(std::span<const std::string> contents) const {
  AtomicFile file(paths_.samples());  // piece by piece, since there may be millions
  file.write(fmt::format(R"({{"format":{},"training":[)", kSamplesFormat));
  for (size_t i = 0; i < contents.size(); ++i) file.write((i == 0 ? "" : ",") + json_text(contents[i]));
  file.write("]}\n");
  file.commit();
}

void RunFolder::write_summary(const Json& summary, const exhibit::Exhibits& exhibits) const {
  exhibit::write_exhibits(paths_.exhibits(), exhibits);
  Json stored = {{"format", kSummaryFormat}};
  stored.update(summary);
  write_file(paths_.summary(), json_text(stored, 1) + "\n");
  report::write_report(paths_.folder);
}

}  // namespace candor
