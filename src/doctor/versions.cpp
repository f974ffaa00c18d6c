#include "doctor/versions.h"

#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <link.h>

#include <algorithm>
#include <sstream>

#include "diag/linked_library.h"
#include "formats/files.h"

namespace candor::doctor {
namespace {

constexpr const char* kFix =
    "take what hides the right one out of LD_LIBRARY_PATH and LD_PRELOAD, or build candor again in this environment";

// Most libraries work with programs that were compiled against an older minor version. These don't.
bool needs_same_minor(std::string_view library) { return library == "libtorch" || library == "HDF5"; }

bool is_skewed(const Version& version) {
  std::vector<int> compiled = version_parts(version.compiled);
  std::vector<int> found = version_parts(version.found);
  if (compiled.size() < 2 || found.size() < 2) return false;
  if (compiled[0] != found[0]) return true;
  if (version.library == "glibc") return false;  // it versions each symbol, so the loader would have refused
  return needs_same_minor(version.library) ? found[1] != compiled[1] : found[1] < compiled[1];
}

// libtorch prints cuDNN 9's number by the rule of cuDNN 8, so that 9.10.2 reads 91.0.2.
std::string cudnn_version(const std::string& printed) {
  std::vector<int> parts = version_parts(printed);
  parts.resize(3);
  return parts[0] < 90 ? printed : dotted_version((parts[0] * 1000) + (parts[1] * 100) + parts[2], 100);
}

std::vector<Path> files_named(std::span<const std::string> files, std::initializer_list<std::string_view> starts) {
  std::vector<Path> found;
  for (const Path path : files) {
    const auto starts_name = [&](std::string_view start) { return path.filename().string().starts_with(start); };
    if (std::ranges::any_of(starts, starts_name)) found.push_back(path);
  }
  return found;
}

void check_files(std::span<const std::string> files, Findings& findings) {
  const auto parts = files_named(files, {"libc10.", "libc10_cuda.", "libtorch_cpu.", "libtorch_cuda."});
  if (const auto odd = std::ranges::adjacent_find(parts, std::not_equal_to(), &Path::parent_path); odd != parts.end()) {
    findings.add({.code = Code::VersionSkew,
                  .where = {.file = odd[0].string()},
                  .message = "the parts of libtorch come from two installations",
                  .fix = kFix,
                  .related = {{{.file = odd[1].string()}, "is from the other"}},
                  .severity = Severity::Warning});
  }
  if (const auto runtimes = files_named(files, {"libgomp", "libomp.", "libiomp5"}); runtimes.size() > 1) {
    findings.add({.code = Code::VersionSkew,
                  .where = {.file = runtimes[0].string()},
                  .message = "two OpenMP runtimes are loaded, and their threads may fight for the cores",
                  .fix = kFix,
                  .related = {{{.file = runtimes[1].string()}, "is the other"}},
                  .severity = Severity::Warning});
  }
}

}  // namespace

std::string version_after(std::string_view lead, std::string_view text) {
  const size_t place = text.find(lead);
  if (place == std::string_view::npos) return "";
  text.remove_prefix(place + lead.size());
  text = text.substr(0, text.find_first_of(lead.empty() ? "\n" : ",\n"));
  text.remove_prefix(std::min(text.find_first_of("0123456789"), text.size()));
  return std::string(text.substr(0, text.find_first_not_of("0123456789.")));
}

std::vector<int> version_parts(const std::string& version) {
  std::vector<int> parts;
  std::istringstream stream(version);
  for (int part = 0; stream >> part; stream.ignore()) parts.push_back(part);
  return parts;
}

std::vector<Version> library_versions(const std::string& torch_build, const std::string& torch_headers) {
  const auto told = [&](std::string_view lead) { return version_after(lead, torch_build); };
  std::vector<Version> versions = {{"libtorch", torch_headers, told("TORCH_VERSION=")},
                                   {"oneDNN", "", told("MKL-DNN v")},
                                   {"MKL", "", told("Math Kernel Library Version ")},
                                   {"CUDA runtime", told("CUDA_VERSION="), told("CUDA Runtime ")},
                                   {"cuDNN", told("CUDNN_VERSION="), cudnn_version(told("- CuDNN "))},
                                   {"glibc", fmt::format("{}.{}", __GLIBC__, __GLIBC_MINOR__), gnu_get_libc_version()}};
  std::vector<LinkedLibrary> linked = LinkedLibrary::all();
  std::ranges::sort(linked, {}, &LinkedLibrary::name);
  for (const LinkedLibrary& library : linked)
    versions.push_back({library.name, version_after("", library.compiled), version_after("", library.found())});
  std::erase_if(versions, [](const Version& version) { return version.compiled.empty() && version.found.empty(); });
  return versions;
}

std::vector<std::string> loaded_files() {
  std::vector<std::string> files;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* state) {
        std::error_code error;
        const Path path = std::filesystem::canonical(library->dlpi_name, error);
        if (!error) static_cast<std::vector<std::string>*>(state)->push_back(path.string());
        return 0;
      },
      &files);
  std::ranges::sort(files);
  return files;
}

void check_versions(std::span<const Version> versions, std::span<const std::string> files, Findings& findings) {
  for (const Version& version : versions) {
    if (!is_skewed(version)) continue;
    findings.add({.code = Code::VersionSkew,
                  .message = fmt::format("{} {} is loaded, but the code that calls it was compiled against {}",
                                         version.library, version.found, version.compiled),
                  .fix = kFix});
  }
  check_files(files, findings);
}

}  // namespace candor::doctor
