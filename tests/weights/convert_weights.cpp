#include <cstdio>

#include "diag/finding.h"
#include "weights/weight_file.h"

// convert_weights IN OUT: puts the readers and the writers within reach of test_against_torch.py.
int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: convert_weights IN OUT\n", stderr);
    return 2;
  }
  try {
    const candor::Path out = argv[2];
    const auto write =
        out.extension() == ".safetensors" ? candor::weights::write_safetensors : candor::weights::write_torch_file;
    write(out, candor::weights::read_weight_file(argv[1]));
    return 0;
  } catch (const candor::Fault& fault) {
    std::fprintf(stderr, "%s\ncause: %s\nfix: %s\n", fault.what(), fault.finding().cause.c_str(),
                 fault.finding().fix.c_str());
    return 1;
  }
}
