// Abstract Unix sockets that carry one message at a time, with descriptors. They leave no file
// behind, and end with their process. All descriptors are close-on-exec; failures set errno.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <span>
#include <vector>

#include "share/descriptor.hpp"
#include "share/ticket.hpp"

namespace warmpool::share {

// Accepting from the returned socket never blocks.
Descriptor listen_at(const Token& name);

// Fails with EAGAIN after `patience`.
Descriptor connect_to(const Token& name, std::chrono::milliseconds patience);

// The process at the other end, if it runs as this user.
std::optional<pid_t> same_user_peer(const Descriptor& socket);

// Never blocks, and raises no SIGPIPE. It takes at most kBatchPages descriptors.
bool send(const Descriptor& socket, std::span<const std::byte> message,
          std::span<const Descriptor> attached = {});

// Fails with EAGAIN after `patience`. A hang-up counts as a message.
bool await_message(const Descriptor& socket, std::chrono::milliseconds patience);

// Never blocks. Fills all of `message`, and `attached` unless that is null. Fails with ECONNRESET
// if the peer has hung up, EBADMSG for a message of another size, and EMFILE if descriptors were
// lost.
bool receive(const Descriptor& socket, std::span<std::byte> message,
             std::vector<Descriptor>* attached = nullptr);

}  // namespace warmpool::share
