#pragma once

#include <vector>

namespace candor {
struct Recipe;
}

namespace candor::cli {

// The whole of main(): call it once, before any thread is started. Returns the exit status.
// `own_recipes` must live until it returns. Throws std::logic_error if the name of one is taken.
int run_program(int argc, char** argv, const std::vector<const Recipe*>& own_recipes = {});

}  // namespace candor::cli
