#include "peer.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <filesystem>
#include <stdexcept>

namespace warmpool::share {

using Verb = Command::Verb;

Peer::Peer() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::runtime_error("cannot make a channel to the peer");
  }
  channel_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  const std::string program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename(WARMPOOL_PEER_NAME);
  process_.emplace(Launch{.words = {program, driver_under_test()},
                          .descriptors = {{theirs.get(), STDIN_FILENO}}});
}

Peer::~Peer() {
  if (process_->pid() == 0) return;
  shutdown(channel_.get(), SHUT_RDWR);
  EXPECT_EQ(process_->wait(), 0);
}

ExportedBlock Peer::export_block(Backing backing, Bytes offset, Bytes size) {
  return run({Verb::make, offset, size, backing == Backing::mapped}).exported;
}

ExportedBlock Peer::export_from_pool(Backing backing, Bytes size) {
  return run({Verb::allocate, 0, size, backing == Backing::mapped}).exported;
}

void Peer::fill(Bytes offset, Bytes size, std::uint32_t word) {
  run({Verb::fill, offset, size, word});
}

std::uint64_t Peer::word_at(Bytes offset) { return run({Verb::read, offset}).value; }

void Peer::free_block() { run({Verb::free}); }

std::uint64_t Peer::open_descriptors() { return run({Verb::count_descriptors}).value; }

void Peer::exit() {
  const Command command{Verb::exit};
  EXPECT_GT(send(channel_.get(), &command, sizeof command, MSG_NOSIGNAL), 0);
  EXPECT_EQ(process_->wait(), 0);
}

void Peer::kill() { process_->end(SIGKILL); }

Outcome Peer::run(const Command& command) {
  Outcome outcome;
  if (send(channel_.get(), &command, sizeof command, MSG_NOSIGNAL) <= 0 ||
      recv(channel_.get(), &outcome, sizeof outcome, 0) <= 0) {
    throw std::runtime_error("the peer has ended");
  }
  return outcome;
}

}  // namespace warmpool::share
