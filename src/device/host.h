#pragma once

#include <cstdint>
#include <string>

// The host's CPU and memory, as Linux reports them. The process's cgroup limits are taken into account.
namespace candor::host {

int usable_cores();
std::string processor_name();
bool has_bf16();

int64_t resident_bytes();
int64_t peak_resident_bytes();
// Returns how much memory can still be allocated without swapping.
int64_t available_bytes();

// Returns a digest of the CPU's model and features, and of the identity of the loaded executable and libraries.
std::string code_digest();

}  // namespace candor::host
