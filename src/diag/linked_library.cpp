#include "diag/linked_library.h"

#include <fmt/format.h>

namespace candor {

LinkedLibrary::LinkedLibrary(const char* library_name, std::string compiled_version, std::string (*found_version)())
    : name(library_name), compiled(std::move(compiled_version)), found(found_version) {
  all().push_back(*this);
}

std::vector<LinkedLibrary>& LinkedLibrary::all() {
  static std::vector<LinkedLibrary> libraries;
  return libraries;
}

std::string dotted_version(unsigned number, unsigned base) {
  return fmt::format("{}.{}.{}", number / base / base, number / base % base, number % base);
}

}  // namespace candor
