#pragma once

#include <string>
#include <vector>

namespace candor {

// Registers a shared library, so that `doctor` can compare its compile-time version with the one that was loaded.
// Declare it at namespace scope, beside the code that uses the library.
struct LinkedLibrary {
  LinkedLibrary(const char* library_name, std::string compiled_version, std::string (*found_version)());

  static std::vector<LinkedLibrary>& all();

  std::string name;
  std::string compiled;
  std::string (*found)();  // returns text whose first dotted number is the loaded version
};

// Formats a packed version number: 10203 in base 100 gives "1.2.3".
std::string dotted_version(unsigned number, unsigned base);

}  // namespace candor
