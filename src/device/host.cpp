#include "device/host.h"

#include <fmt/format.h>
#include <link.h>
#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>
#include <vector>

#include "formats/digest.h"
#include "formats/files.h"
#include "formats/unicode.h"

namespace candor::host {
namespace {

// Returns the rest of the first line that starts with `key`, or an empty string.
std::string field(const Path& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    const size_t start = line.find_first_not_of(": \t", key.size());
    return start == std::string::npos ? "" : line.substr(start);
  }
  return "";
}

std::optional<int64_t> number(const Path& path, std::string_view key = "") {
  int64_t value = 0;
  return std::istringstream(field(path, key)) >> value ? std::optional(value) : std::nullopt;
}

// Returns the process's cgroup and its ancestors, whose limits apply too. cgroup v1 has a tree for each controller.
// cgroup v2 has one tree for all, which an empty `controller` selects.
std::vector<Path> control_groups(const std::string& controller = "") {
  std::vector<Path> groups = {Path("/sys/fs/cgroup") / controller};
  std::ifstream file("/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
    for (const Path& part : Path(path).relative_path()) groups.push_back(groups.back() / part);
  }
  return groups;
}

// Returns the bytes left under a cgroup's memory limit. The page cache counts as free, since it can be reclaimed.
std::optional<int64_t> room_in(const Path& group, const char* limit, const char* usage, const std::string& prefix) {
  const auto most = number(group / limit);
  if (!most) return std::nullopt;
  const auto cached = [&](const char* kind) { return number(group / "memory.stat", prefix + kind).value_or(0); };
  return *most -
         std::max<int64_t>(0, number(group / usage).value_or(0) - cached("active_file ") - cached("inactive_file "));
}

std::string processor_features() {
  return " " + field("/proc/cpuinfo", "flags") + field("/proc/cpuinfo", "Features") + " ";
}

}  // namespace

int usable_cores() {
  cpu_set_t allowed;
  int cores = ::sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  for (const Path& group : control_groups()) {
    double quota = 0;
    double period = 0;
    if (std::ifstream(group / "cpu.max") >> quota >> period)
      cores = std::min(cores, static_cast<int>(std::ceil(quota / period)));
  }
  for (const Path& group : control_groups("cpu")) {
    const int64_t quota = number(group / "cpu.cfs_quota_us").value_or(-1);
    const int64_t period = number(group / "cpu.cfs_period_us").value_or(0);
    if (quota > 0 && period > 0) cores = static_cast<int>(std::min<int64_t>(cores, (quota + period - 1) / period));
  }
  return std::max(cores, 1);
}

std::string processor_name() {
  const std::string name = field("/proc/cpuinfo", "model name");
  return name.empty() ? "CPU" : name;
}

bool has_bf16() {
  // ONEDNN_MAX_CPU_ISA can restrict oneDNN to an older instruction set.
  const std::string cap = folded(environment_variable("ONEDNN_MAX_CPU_ISA"));
  for (const char* older : {"sse41", "avx", "avx2", "avx2_vnni", "avx512_core", "avx512_core_vnni"}) {
    if (cap == older) return false;
  }
  const std::string features = processor_features();
  return features.find("_bf16 ") != std::string::npos || features.find(" bf16 ") != std::string::npos;
}

int64_t resident_bytes() { return number("/proc/self/status", "VmRSS").value_or(0) * 1024; }

int64_t peak_resident_bytes() { return number("/proc/self/status", "VmHWM").value_or(0) * 1024; }

int64_t available_bytes() {
  const auto kilobytes = number("/proc/meminfo", "MemAvailable");
  int64_t bytes = kilobytes ? *kilobytes * 1024 : std::numeric_limits<int64_t>::max() / 2;
  for (const Path& group : control_groups()) {
    bytes = std::min(bytes, room_in(group, "memory.max", "memory.current", "").value_or(bytes));
  }
  for (const Path& group : control_groups("memory")) {
    bytes = std::min(bytes, room_in(group, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_").value_or(bytes));
  }
  return bytes;
}

std::string code_digest() {
  Digest digest;
  digest.add(processor_name()).add(field("/proc/cpuinfo", "model\t")).add(processor_features());
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* state) {
        struct stat status{};
        if (::stat(*library->dlpi_name == '\0' ? "/proc/self/exe" : library->dlpi_name, &status) == 0) {
          static_cast<Digest*>(state)->add(fmt::format("{} {} {} {}.{};", library->dlpi_name, status.st_ino,
                                                       status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
        }
        return 0;
      },
      &digest);
  return digest.hex();
}

}  // namespace candor::host
