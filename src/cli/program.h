#pragma once

#include <vector>

namespace candor {
class Recipe;
}

namespace candor::cli {

// The whole of main(): call it once, before any thread is started. Returns the exit status.
int run_program(int argc, char** argv);
// The same with further recipes, which must live until it returns. Throws std::logic_error if a name is taken.
int run_program(int argc, char** argv, const std::vector<const Recipe*>& own_recipes);

}  // namespace candor::cli
