#pragma once

namespace candor::cli {

// The whole of main(). Returns the exit status.
int run_program(int argc, char** argv);

}  // namespace candor::cli
