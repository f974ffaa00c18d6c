#include "ranks/wire.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "formats/json.h"

namespace candor::ranks {
namespace {

constexpr int kSocketFlags = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr int kConnectMilliseconds = 3000;
constexpr size_t kLongestLine = 1 << 20;

std::pair<std::string, int> own_end_of(int descriptor) {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (::getsockname(descriptor, address, &size) != 0 ||
      ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    return {};
  const std::string_view text = host.data();
  return {std::string(text.substr(text.starts_with("::ffff:") ? 7 : 0)), std::stoi(port.data())};
}

bool connects(const Socket& socket, const addrinfo& address) {
  if (::connect(socket.descriptor(), address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS) return false;
  pollfd writable{.fd = socket.descriptor(), .events = POLLOUT};
  int error = 0;
  socklen_t size = sizeof(error);
  return ::poll(&writable, 1, kConnectMilliseconds) == 1 &&
         ::getsockopt(socket.descriptor(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error == 0;
}

template <class Address>
bool listens(const Socket& socket, const Address& address) {
  return ::bind(socket.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 &&
         ::listen(socket.descriptor(), SOMAXCONN) == 0;
}

}  // namespace

Socket::~Socket() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::string Socket::address() const { return own_end_of(descriptor_).first; }
int Socket::port() const { return own_end_of(descriptor_).second; }

Wire::Wire(Socket socket) : socket_(std::move(socket)), is_open_(socket_.descriptor() >= 0) {
  const int on = 1;
  if (is_open_) ::setsockopt(socket_.descriptor(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

std::optional<Wire> Wire::connect(const std::string& host, int port) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found) != 0) return std::nullopt;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(found, ::freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    Socket socket(::socket(found->ai_family, kSocketFlags, 0));
    if (connects(socket, *found)) return Wire(std::move(socket));
  }
  return std::nullopt;
}

void Wire::flush() {
  if (!is_open_ || unsent_.empty()) return;
  const ssize_t sent = ::send(socket_.descriptor(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (sent > 0) unsent_.erase(0, sent);
}

void Wire::send(const Json& message) {
  if (is_open_) unsent_ += json_text(message) + "\n";
  flush();
}

std::vector<Json> Wire::receive() {
  flush();
  std::array<char, 4096> buffer{};
  while (is_open_ && unread_.size() <= kLongestLine) {
    const ssize_t size = ::recv(socket_.descriptor(), buffer.data(), buffer.size(), 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (size <= 0) is_open_ = false;
    if (size > 0) unread_.append(buffer.data(), size);
  }
  std::vector<Json> messages;
  for (size_t end = unread_.find('\n'); end != std::string::npos; end = unread_.find('\n')) {
    Json message = Json::parse(unread_.substr(0, end), nullptr, false);
    unread_.erase(0, end + 1);
    is_open_ = is_open_ && message.is_object();
    if (message.is_object()) messages.push_back(std::move(message));
  }
  if (unread_.size() > kLongestLine) is_open_ = false;
  return messages;
}

Socket listen_on(bool is_loopback_only) {
  if (!is_loopback_only) {
    Socket both(::socket(AF_INET6, kSocketFlags, 0));
    const int off = 0;
    if (::setsockopt(both.descriptor(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)) == 0 &&
        listens(both, sockaddr_in6{.sin6_family = AF_INET6}))
      return both;
  }
  Socket socket(::socket(AF_INET, kSocketFlags, 0));
  const in_addr address{htonl(is_loopback_only ? INADDR_LOOPBACK : INADDR_ANY)};
  if (listens(socket, sockaddr_in{.sin_family = AF_INET, .sin_addr = address})) return socket;
  throw std::system_error(errno, std::generic_category(), "no port could be opened");
}

std::optional<Wire> accept_from(const Socket& listener) {
  const int descriptor = ::accept4(listener.descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (descriptor < 0) return std::nullopt;
  return Wire(Socket(descriptor));
}

void wait_for_any(const std::vector<int>& descriptors, int milliseconds) {
  std::vector<pollfd> readable;
  readable.reserve(descriptors.size());
  for (const int descriptor : descriptors) readable.push_back({.fd = descriptor, .events = POLLIN});
  ::poll(readable.data(), readable.size(), milliseconds);
}

bool is_loopback(const std::string& address) { return address.starts_with("127.") || address == "::1"; }

}  // namespace candor::ranks
