#include "share/socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "base/text.hpp"
#include "share/protocol.hpp"

namespace warmpool::share {
namespace {

class SocketName {
 public:
  explicit SocketName(const Token& name) {
    std::string path = '\0' + std::string("warmpool-");
    for (const unsigned char byte : name) path += formatted("{:02x}", byte);
    address_.sun_family = AF_UNIX;
    path.copy(address_.sun_path, path.size());
    size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  }

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  [[nodiscard]] socklen_t size() const { return size_; }

 private:
  sockaddr_un address_{};
  socklen_t size_;
};

struct Control {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kBatchPages * sizeof(int))> bytes{};
};

// The kernel starts a time-out afresh after each signal, so a profiler's timer would put it off
// for ever.
class Deadline {
 public:
  explicit Deadline(std::chrono::milliseconds patience) : end_(Clock::now() + patience) {}

  [[nodiscard]] std::chrono::milliseconds left() const {
    return std::chrono::ceil<std::chrono::milliseconds>(end_ - Clock::now());
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point end_;
};

bool fail_with(int error) {
  errno = error;
  return false;
}

void take_descriptors(msghdr& header, std::vector<Descriptor>& taken) {
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(part) + at, sizeof number);
      taken.emplace_back(number);
    }
  }
}

}  // namespace

Descriptor listen_at(const Token& name) {
  const SocketName address(name);
  Descriptor listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const bool listening = listener && bind(listener.get(), address.get(), address.size()) == 0 &&
                         listen(listener.get(), SOMAXCONN) == 0;
  return listening ? std::move(listener) : Descriptor();
}

Descriptor connect_to(const Token& name, std::chrono::milliseconds patience) {
  const SocketName address(name);
  Descriptor client(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!client) return {};
  const Deadline deadline(patience);
  while (connect(client.get(), address.get(), address.size()) != 0) {
    // A full backlog is not something that poll can wait for.
    if (errno != EAGAIN || deadline.left().count() <= 0) return {};
    poll(nullptr, 0, 1);
  }
  return client;
}

std::optional<pid_t> same_user_peer(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid == geteuid() ? std::optional(peer.pid) : std::nullopt;
}

bool send(const Descriptor& socket, std::span<const std::byte> message,
          std::span<const Descriptor> attached) {
  if (attached.size() > kBatchPages) return fail_with(EINVAL);
  iovec body{const_cast<std::byte*>(message.data()), message.size()};
  msghdr header{};
  header.msg_iov = &body;
  header.msg_iovlen = 1;
  Control control;
  if (!attached.empty()) {
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(attached.size() * sizeof(int));
    auto* part = reinterpret_cast<cmsghdr*>(control.bytes.data());
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    part->cmsg_len = CMSG_LEN(attached.size() * sizeof(int));
    for (std::size_t index = 0; index < attached.size(); ++index) {
      const int number = attached[index].get();
      std::memcpy(CMSG_DATA(part) + index * sizeof number, &number, sizeof number);
    }
  }
  return sendmsg(socket.get(), &header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

bool await_message(const Descriptor& socket, std::chrono::milliseconds patience) {
  const Deadline deadline(patience);
  for (auto left = patience; left.count() > 0; left = deadline.left()) {
    pollfd watched{socket.get(), POLLIN, 0};
    const int ready = poll(&watched, 1, static_cast<int>(left.count()));
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) return false;
  }
  return fail_with(EAGAIN);
}

bool receive(const Descriptor& socket, std::span<std::byte> message,
             std::vector<Descriptor>* attached) {
  iovec body{message.data(), message.size()};
  msghdr header{};
  header.msg_iov = &body;
  header.msg_iovlen = 1;
  Control control;
  if (attached != nullptr) {
    attached->reserve(attached->size() + kBatchPages);
    header.msg_control = control.bytes.data();
    header.msg_controllen = control.bytes.size();
  }
  const ssize_t size = recvmsg(socket.get(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0) return false;
  if (attached != nullptr) take_descriptors(header, *attached);
  if (size == 0) return fail_with(ECONNRESET);
  if ((header.msg_flags & MSG_CTRUNC) != 0) return fail_with(EMFILE);
  const bool exact = std::cmp_equal(size, message.size()) && (header.msg_flags & MSG_TRUNC) == 0;
  return exact || fail_with(EBADMSG);
}

}  // namespace warmpool::share
