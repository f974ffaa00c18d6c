#pragma once

#include <cstdint>
#include <string>

// What Linux says about this process and its machine. Limits of the process's control groups count.
namespace candor::host {

int usable_cores();
std::string processor_name();
bool has_bf16();

int64_t resident_bytes();
int64_t peak_resident_bytes();
// What could still be allocated without swapping.
int64_t available_bytes();

// Changes with the processor's model and features, and with any program or library that this process has loaded.
std::string code_digest();

}  // namespace candor::host
