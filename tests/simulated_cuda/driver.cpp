// The functions of NVIDIA's driver that candor calls.
#include <cstring>

#include "device.h"
#include "memory.h"

namespace {

template <class T, class Value>
int answer(T* place, Value value) {
  *place = static_cast<T>(value);
  return 0;
}

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) { return 0; }
int cuDriverGetVersion(int* version) { return answer(version, 13000); }
int cuDeviceGetCount(int* count) { return answer(count, simulated::kDevices); }
int cuDeviceGet(int* device, int index) { return answer(device, index); }
int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) { return answer(value, attribute == 75 ? 9 : 0); }
int cuDeviceTotalMem_v2(size_t* bytes, int /*device*/) { return answer(bytes, simulated::total_bytes()); }

int cuDeviceGetName(char* name, int size, int /*device*/) {
  std::strncpy(name, "Simulated GPU", size);
  return 0;
}

int cuMemGetInfo_v2(size_t* available, size_t* total) {
  *total = simulated::total_bytes();
  return answer(available, simulated::free_bytes(simulated::current_device()));
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  static std::array<c10::DeviceIndex, simulated::kDevices> contexts = {0, 1};
  return answer(context, &contexts.at(device));
}

int cuCtxSetCurrent(void* context) {
  return answer(&simulated::current_device(), *static_cast<c10::DeviceIndex*>(context));
}

}  // extern "C"
