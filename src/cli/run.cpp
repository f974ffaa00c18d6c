// The `run` command. The launcher is python/candor/launch.py, which also works with only the Python package installed.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "cli/commands.h"

namespace candor::cli {

void run_guarded(Words words, Console& /*console*/) {
  namespace fs = std::filesystem;
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  const fs::path package = prefix / "share/candor/python";
  if (!fs::exists(package / "candor/launch.py")) {
    throw Fault({.code = Code::GuardUnavailable,
                 .message = fmt::format("the guard's files are not in {}", package.string()),
                 .fix = "keep candor's bin, lib and share folders together, or `pip install` the repository"});
  }
  ::setenv("CANDOR_GUARD_PREBUILT", (prefix / "lib/candor").c_str(), /*replace=*/0);

  // Prefer the command's own Python, which is new enough for torch and so for the launcher.
  std::vector<std::string> pythons = {"python3", "python"};
  const auto dashes = std::ranges::find(words, "--");
  if (words.end() - dashes > 1 && fs::path(dashes[1]).filename().string().starts_with("python")) {
    pythons.insert(pythons.begin(), dashes[1]);
  }
  std::vector<std::string> line = {
      "",
      "-I",
      "-S",
      "-c",
      "import sys; sys.path.insert(0, sys.argv.pop(1)); from candor.launch import main; sys.exit(main())",
      package,
      "run"};
  line.insert(line.end(), words.begin(), words.end());
  for (const std::string& python : pythons) {
    line.front() = python;
    std::vector<char*> arguments(line.size() + 1);
    std::ranges::transform(line, arguments.begin(), [](std::string& word) { return word.data(); });
    ::execvp(python.c_str(), arguments.data());
  }
  throw Fault({.code = Code::GuardUnavailable,
               .message = fmt::format("no Python can be started: {}", std::strerror(errno)),
               .fix = "put python3 on the PATH"});
}

}  // namespace candor::cli
