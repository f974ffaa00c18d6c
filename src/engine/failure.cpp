#include "engine/failure.h"

#include <c10/util/Exception.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <new>

#include "engine/machine.h"
#include "formats/files.h"
#include "ops/tensor_heap.h"

namespace candor {
namespace {

// Returns the first line of the message, because libtorch appends a C++ stack trace.
std::string first_line(const std::exception& error) {
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  const std::string text = torch_error != nullptr ? torch_error->what_without_backtrace() : error.what();
  return text.substr(0, text.find('\n'));
}

}  // namespace

bool is_memory_exhausted() {
  constexpr size_t kProbeBytes = size_t{16} << 20;
  void* probe = ::mmap(nullptr, kProbeBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (probe == MAP_FAILED) return true;
  ::munmap(probe, kProbeBytes);
  return false;
}

Finding out_of_memory(const std::string& cause) {
  return {.code = Code::OutOfMemory,
          .message = "memory ran out",
          .cause = cause,
          .fix = "lower --batch-size, or close what else is using the memory"};
}

std::optional<std::string> out_of_memory_reason(const std::exception& error) {
  const auto* refusal = dynamic_cast<const std::system_error*>(&error);
  if (refusal != nullptr && refusal->code() == std::errc::resource_unavailable_try_again && is_memory_exhausted())
    return "the system refused the memory for another thread";
  if (!ops::is_out_of_memory(error)) return std::nullopt;
  const bool is_host = dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
                       first_line(error).find("can't allocate memory") != std::string::npos;
  return is_host ? "the system refused more memory" : first_line(error);
}

std::optional<Finding> closed_output() {
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    pollfd state{.fd = descriptor, .events = POLLOUT};
    if (::poll(&state, 1, 0) != 1 || (state.revents & POLLERR) == 0) continue;
    return Finding{.code = Code::WriteFailed,
                   .message = std::string("standard ") + (descriptor == STDOUT_FILENO ? "output" : "error") +
                              " was closed, and the run went on without it",
                   .cause = "the program that read the pipe has ended",
                   .fix = "none needed: the run folder has the results",
                   .severity = Severity::Warning};
  }
  return std::nullopt;
}

Finding internal_error(const std::string& cause) {
  return {.code = Code::InternalError,
          .message = "candor has failed, through a fault of its own or of a library that it uses",
          .cause = cause,
          .fix = "please report it, with the command and this version: " + build_name()};
}

Finding finding_for(const std::exception& error) {
  if (const auto* fault = dynamic_cast<const Fault*>(&error)) return fault->finding();
  if (const auto reason = out_of_memory_reason(error)) return out_of_memory(*reason);
  if (const auto* refusal = dynamic_cast<const std::filesystem::filesystem_error*>(&error)) {
    try {
      throw_unreadable(refusal->path1(), refusal->code().value());
    } catch (const Fault& fault) {
      return fault.finding();
    }
  }
  return internal_error(first_line(error));
}

}  // namespace candor
