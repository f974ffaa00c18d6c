#pragma once

#include <c10/core/Storage.h>
#include <c10/core/Stream.h>

#include <functional>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "clock.h"

// The order in which work happens on the simulated devices.
//
// A kernel runs as soon as it is launched, since that gives the shapes of its results. If it should not have run yet,
// because it is behind a collective or is being recorded, what it wrote is put back later, and it runs again in its
// turn. Streams run in the order of their launches, and clocks tell whether the program had made sure of that order.
namespace simulated {

// Held for as long as a launch takes.
std::unique_lock<std::recursive_mutex> lock_devices();

c10::DeviceIndex& current_device();
c10::Stream current_stream(c10::DeviceIndex device);
c10::Stream exchange_stream(c10::Stream stream);
c10::Stream new_stream(c10::DeviceIndex device);
Clock& clock_of(c10::Stream stream);

// Adds a line to the file that SIMULATED_CUDA_TRACE names.
void trace(std::string_view kind, std::string_view name);

// Says whether it has ended. It is called again if not.
using Task = std::function<bool()>;

// One kernel or copy on the current stream of a device.
class Launch {
 public:
  // Throws if the device is broken.
  Launch(std::string_view kind, std::string_view name, c10::DeviceIndex device);

  // Before it runs. Both throw if another stream may still be writing there.
  void reads(const c10::Storage& storage) const;
  void writes(const c10::Storage& storage) const;
  // For a result that did not exist before.
  void made(const c10::Storage& storage) const;

  // Whether it will have to run again. If so, it must be given to `queue`.
  [[nodiscard]] static bool is_early();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  std::string_view name_;
  const Clock* clock_;
  Moment moment_;
};

// Puts a task behind all that is queued, or into the graph that is being recorded.
void queue(Task task);
// Runs what can run, and says whether that was all.
bool make_progress();

// Runs at the host's next wait.
void on_arrival(std::function<void()> deliver);

// Blocks until all has run, and orders the host after `clock`. Throws if a kernel has failed, or during a recording.
void wait(std::string_view name, const Clock& clock);
void wait_for_stream(std::string_view name, c10::DeviceIndex device);
void wait_for_all(std::string_view name);

// As a device-side assert does: the next wait throws, and so does everything after it.
void break_device();

void begin_recording();
std::vector<Task> end_recording();
bool is_recording();

}  // namespace simulated
