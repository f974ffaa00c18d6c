#include "device.h"

#include <c10/util/Exception.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <deque>
#include <optional>
#include <thread>

#include "memory.h"

namespace simulated {
namespace {

enum class Health : std::uint8_t { Sound, BrokenUnnoticed, Broken };

struct State {
  std::recursive_mutex mutex;
  std::map<int64_t, Clock> clocks;
  Clock host;
  c10::StreamId streams_made = 0;
  std::deque<Task> queued;
  std::optional<std::vector<Task>> recording;
  std::map<Block*, std::pair<c10::Storage, std::string>> overwritten;  // by kernels that ran early
  std::vector<std::function<void()>> arriving;
  Health health = Health::Sound;
};

State& state() {
  static auto* const all = new State;  // tensors may outlive main()
  return *all;
}

thread_local std::array<c10::StreamId, kDevices> own_streams;

int64_t key_of(c10::Stream stream) { return (stream.id() * kDevices) + stream.device_index(); }

void require_health() {
  TORCH_CHECK(state().health != Health::Broken,
              "CUDA error: device-side assert triggered\nCUDA kernel errors might be asynchronously reported at some "
              "other API call, so the stacktrace below might be incorrect.");
}

void put_back() {
  for (const auto& [block, saved] : std::exchange(state().overwritten, {}))
    std::memcpy(block->data, saved.second.data(), saved.second.size());
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock_devices() { return std::unique_lock(state().mutex); }

c10::DeviceIndex& current_device() {
  thread_local c10::DeviceIndex index = 0;
  return index;
}

c10::Stream current_stream(c10::DeviceIndex device) {
  if (device < 0) device = current_device();
  return c10::Stream(c10::Stream::UNSAFE, {c10::kCUDA, device}, own_streams.at(device));
}

c10::Stream exchange_stream(c10::Stream stream) {
  const c10::Stream before = current_stream(stream.device_index());
  own_streams.at(stream.device_index()) = stream.id();
  return before;
}

c10::Stream new_stream(c10::DeviceIndex device) {
  const auto lock = lock_devices();
  return c10::Stream(c10::Stream::UNSAFE, current_stream(device).device(), ++state().streams_made);
}

Clock& clock_of(c10::Stream stream) { return state().clocks[key_of(stream)]; }

void trace(std::string_view kind, std::string_view name) {
  const char* path = std::getenv("SIMULATED_CUDA_TRACE");
  if (path == nullptr) return;
  static const int file = ::open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  const std::string line = c10::str(kind, " ", name, "\n");
  TORCH_CHECK(::write(file, line.data(), line.size()) > 0, "the trace can't be written");
}

Launch::Launch(std::string_view kind, std::string_view name, c10::DeviceIndex device)
    : lock_(lock_devices()), name_(name) {
  require_health();
  const c10::Stream stream = current_stream(device);
  Clock& clock = clock_of(stream);
  clock.join(state().host);
  moment_ = clock.advance(key_of(stream));
  clock_ = &clock;
  if (!is_recording()) trace(kind, name);
}

void Launch::reads(const c10::Storage& storage) const {
  const Block* block = block_of(storage);
  TORCH_CHECK(block == nullptr || is_recording() || clock_->is_after(block->written), "simulated CUDA: ", name_,
              " races with a write on another stream");
}

void Launch::writes(const c10::Storage& storage) const {
  reads(storage);
  Block* block = block_of(storage);
  if (block != nullptr && is_early() && !state().overwritten.contains(block))
    state().overwritten[block] = {storage, std::string(block->data, block->bytes)};
  made(storage);
}

void Launch::made(const c10::Storage& storage) const {
  if (Block* block = block_of(storage); block != nullptr && !is_recording()) block->written = moment_;
}

bool Launch::is_early() { return is_recording() || !state().queued.empty(); }

void queue(Task task) {
  const auto lock = lock_devices();
  auto& recording = state().recording;
  recording ? recording->push_back(std::move(task)) : state().queued.push_back(std::move(task));
}

bool make_progress() {
  const auto lock = lock_devices();
  if (is_recording()) return false;
  put_back();
  std::deque<Task>& queued = state().queued;
  while (!queued.empty() && queued.front()()) queued.pop_front();
  return queued.empty();
}

void on_arrival(std::function<void()> deliver) { state().arriving.push_back(std::move(deliver)); }

void wait(std::string_view name, const Clock& clock) {
  TORCH_CHECK(!is_recording(), "CUDA error: operation not permitted when stream is capturing");
  trace("wait", name);
  while (!make_progress()) std::this_thread::sleep_for(std::chrono::microseconds(200));
  const auto lock = lock_devices();
  state().host.join(clock);
  for (const auto& deliver : std::exchange(state().arriving, {})) deliver();
  if (state().health == Health::BrokenUnnoticed) state().health = Health::Broken;
  require_health();
}

void wait_for_stream(std::string_view name, c10::DeviceIndex device) {
  auto lock = lock_devices();
  const Clock clock = clock_of(current_stream(device));
  lock.unlock();
  wait(name, clock);
}

void wait_for_all(std::string_view name) {
  auto lock = lock_devices();
  Clock all;
  for (const auto& [stream, clock] : state().clocks) all.join(clock);
  lock.unlock();
  wait(name, all);
}

void break_device() {
  if (state().health == Health::Sound) state().health = Health::BrokenUnnoticed;
}

void begin_recording() {
  TORCH_CHECK(current_stream(-1).id() != 0, "CUDA graphs must be captured on a non-default stream.");
  const auto lock = lock_devices();
  state().recording.emplace();
}

std::vector<Task> end_recording() {
  const auto lock = lock_devices();
  put_back();
  return std::exchange(state().recording, {}).value();
}

bool is_recording() { return state().recording.has_value(); }

}  // namespace simulated
