#pragma once

#include <string>
#include <vector>

namespace candor {

// Declared at namespace scope beside the code that uses a shared library, so that `doctor` can compare the version
// whose headers were compiled against with the one that was loaded.
struct LinkedLibrary {
  LinkedLibrary(const char* library_name, std::string compiled_version, std::string (*found_version)());

  static std::vector<LinkedLibrary>& all();

  std::string name;
  std::string compiled;
  std::string (*found)();  // any text whose first dotted number is the version
};

// "1.2.3" from 10203, in base 100.
std::string dotted_version(unsigned number, unsigned base);

}  // namespace candor
