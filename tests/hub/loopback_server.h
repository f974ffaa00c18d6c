#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace candor::hub {

// Answers each path with fixed bytes, and any other with 404.
class LoopbackServer {
 public:
  LoopbackServer() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (::bind(socket_, generic, size) != 0 || ::listen(socket_, 8) != 0 ||
        ::getsockname(socket_, generic, &size) != 0) {
      throw std::runtime_error("no loopback port");
    }
    url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    thread_ = std::thread([this] { serve(); });
  }

  ~LoopbackServer() {
    ::shutdown(socket_, SHUT_RDWR);
    thread_.join();
    ::close(socket_);
  }

  [[nodiscard]] const std::string& url() const { return url_; }

  void answer(const std::string& path, const std::string& reply) {
    const std::scoped_lock lock(mutex_);
    replies_[path] = reply;
  }

  std::vector<std::string> requests() {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }

 private:
  void serve() {
    for (int client = ::accept(socket_, nullptr, nullptr); client >= 0; client = ::accept(socket_, nullptr, nullptr)) {
      std::string request;
      for (char byte = 0; !request.ends_with("\r\n\r\n") && ::read(client, &byte, 1) == 1;) request += byte;
      const std::string reply = reply_to(request);
      ::send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
      ::close(client);
    }
  }

  std::string reply_to(const std::string& request) {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
    for (const auto& [path, reply] : replies_) {
      if (request.starts_with("GET " + path + " ")) return reply;
    }
    return "HTTP/1.0 404 Not Found\r\n\r\nEntry not found";
  }

  int socket_ = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string url_;
  std::mutex mutex_;
  std::map<std::string, std::string> replies_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace candor::hub
