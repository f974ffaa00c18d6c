#include "cli/program.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): report_crashes() reports what escapes
  return candor::cli::run_program(argc, argv);
}
