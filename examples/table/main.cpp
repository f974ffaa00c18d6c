#include "cli/program.h"
#include "recipe.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): candor reports what escapes
  return candor::cli::run_program(argc, argv, {&table::recipe()});
}
