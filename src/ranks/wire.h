#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/json_fwd.h"

// TCP connections that carry small JSON objects, one on each line. No call here blocks for long.
namespace candor::ranks {

class Socket {
 public:
  explicit Socket(int descriptor = -1) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept { std::swap(descriptor_, other.descriptor_); }
  Socket& operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Socket();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  // These return the numeric address and the port of the local end.
  [[nodiscard]] std::string address() const;
  [[nodiscard]] int port() const;

 private:
  int descriptor_ = -1;
};

class Wire {
 public:
  explicit Wire(Socket socket = Socket());
  // Returns nullopt if the host does not answer within a few seconds.
  static std::optional<Wire> connect(const std::string& host, int port);

  // Never blocks. Bytes that do not fit in the socket's buffer are sent by a later call.
  void send(const Json& message);
  // Returns the messages that have arrived. Anything but a JSON object closes the connection.
  std::vector<Json> receive();

  [[nodiscard]] bool is_open() const { return is_open_; }
  [[nodiscard]] const Socket& socket() const { return socket_; }

 private:
  void flush();

  Socket socket_;
  bool is_open_;
  std::string unsent_;
  std::string unread_;
};

// Listens on a port that the system picks. Throws std::system_error.
Socket listen_on(bool is_loopback_only);
std::optional<Wire> accept_from(const Socket& listener);

// Waits until one of the descriptors is readable, or until the timeout.
void wait_for_any(const std::vector<int>& descriptors, int milliseconds);

bool is_loopback(const std::string& address);

}  // namespace candor::ranks
