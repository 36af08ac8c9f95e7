#include "share/server.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/process/threads.hpp"
#include "share/socket.hpp"

namespace warmpool::share {
namespace {

// The most clients that have connected and not asked yet. Each costs the program a descriptor.
constexpr std::size_t kMostClients = 64;

// Sleeps after a shortage of memory or descriptors, which would otherwise make the thread spin.
void back_off() { std::this_thread::sleep_for(std::chrono::milliseconds(10)); }

Descriptor opened(Descriptor descriptor) {
  if (descriptor) return descriptor;
  const std::string reason = std::generic_category().message(errno);
  fail(Code::operating_system, "cannot export the block: no socket for its importers: " + reason +
                                   "\n  check `ulimit -n`, and that Unix sockets are allowed");
}

}  // namespace

Server::Server(Handler handler)
    : handler_(std::move(handler)),
      listener_(opened(listen_at(name_))),
      stop_(opened(Descriptor(eventfd(0, EFD_CLOEXEC)))) {
  try {
    thread_ = process::start_lasting_thread("share", [this] {
      for (bool serving = true; serving;) {
        try {
          serving = serve_round();
        } catch (...) {
          log::write_current_exception(LogLevel::error);
          back_off();
        }
      }
    });
  } catch (const std::system_error& error) {
    fail(Code::operating_system, "cannot export the block: no thread for its importers: " +
                                     error.code().message() + "\n  check `ulimit -u`");
  }
}

Server::~Server() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
  // Closing is not enough to refuse connections: a forked child may hold the socket too.
  shutdown(listener_.get(), SHUT_RDWR);
}

bool Server::serve_round() {
  std::vector<pollfd> watched{{stop_.get(), POLLIN, 0}, {listener_.get(), POLLIN, 0}};
  for (const Client& client : clients_) watched.push_back({client.socket.get(), POLLIN, 0});
  if (poll(watched.data(), watched.size(), clients_.empty() ? -1 : 1000) < 0) back_off();
  if (watched[0].revents != 0) return false;

  const auto now = Clock::now();
  for (std::size_t index = clients_.size(); index-- > 0;) {
    const bool asked = watched[index + 2].revents != 0;
    if (!asked && now < clients_[index].deadline) continue;
    const Descriptor client = std::move(clients_[index].socket);
    clients_.erase(clients_.begin() + static_cast<std::ptrdiff_t>(index));
    if (asked) answer(client);
  }
  if (watched[1].revents != 0) admit();
  return true;
}

void Server::admit() {
  Descriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!client) return back_off();
  if (!same_user_peer(client)) return;
  if (clients_.size() == kMostClients) clients_.erase(clients_.begin());
  clients_.push_back({std::move(client), Clock::now() + kPatience});
}

void Server::answer(const Descriptor& client) {
  Request request;
  if (!receive(client, std::as_writable_bytes(std::span(&request, 1)))) return;
  const Answer answer = handler_(request);
  if (send(client, std::as_bytes(std::span(&answer.reply, 1)), answer.pages)) return;
  // The kernel limits the descriptors that a user has in flight.
  const Reply refusal{Verdict::failed, CUDA_ERROR_OPERATING_SYSTEM};
  send(client, std::as_bytes(std::span(&refusal, 1)));
}

}  // namespace warmpool::share
