// Preloaded into candor, this stands in for NVIDIA's driver with one GPU, and for libtorch's account of its own build.
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

int answer(int* place, int value) {
  *place = value;
  return 0;
}

}  // namespace

namespace at {
std::string show_config() { return setting("PRETEND_BUILD"); }
}  // namespace at

extern "C" {

int cuInit(unsigned /*flags*/) {
  if (setting("PRETEND_DRIVER") == "crash") std::abort();
  return 0;
}

int cuDriverGetVersion(int* version) {
  return answer(version, static_cast<int>(std::strtol(setting("PRETEND_DRIVER").c_str(), nullptr, 10)));
}

int cuDeviceGetCount(int* count) { return answer(count, 1); }
int cuDeviceGet(int* device, int index) { return answer(device, index); }

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  const int capability = std::stoi(setting("PRETEND_CAPABILITY"));
  return answer(value, attribute == 75 ? capability / 10 : capability % 10);
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
  std::strncpy(name, "Pretend GPU", size);
  return 0;
}

int cuDeviceTotalMem_v2(size_t* bytes, int /*device*/) {
  *bytes = 8'000'000'000;
  return 0;
}

}  // extern "C"
