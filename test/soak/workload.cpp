#include "soak/workload.hpp"

#include <future>
#include <utility>

#include "soak/worker.hpp"

namespace warmpool::soak {

Workload::Workload(Rig& its_rig, Allocator& its_allocator, Mix its_mix, std::uint64_t seed)
    : rig(its_rig),
      allocator(its_allocator),
      mix(std::move(its_mix)),
      shared_stream(mix.shares_legacy_stream ? CU_STREAM_LEGACY : rig.create_stream()),
      next_seed_(seed << 32) {}

void Workload::run_generation() {
  std::vector<std::future<void>> places;
  for (unsigned place = 0; place < mix.threads; ++place, next_seed_ += mix.lives) {
    places.push_back(std::async(std::launch::async, &Workload::run_lives, this, next_seed_));
  }
  for (std::future<void>& place : places) place.get();
}

void Workload::run_lives(std::uint64_t seed) {
  for (unsigned life = 0; life < mix.lives; ++life) {
    // The turn lasts until the thread is joined: its end destroys its per-thread stream.
    take_turn();
    std::future<void> ended = std::async(std::launch::async, [&] {
      rig.enter_thread();
      Worker(*this, seed + life).run();
    });
    ended.wait();
    pass_turn();
    ended.get();
  }
}

void Workload::take_turn() {
  if (!mix.in_turn) return;
  const unsigned ticket = next_ticket_++;
  for (unsigned now = 0; (now = serving_) != ticket;) serving_.wait(now);
}

void Workload::pass_turn() {
  if (!mix.in_turn) return;
  ++serving_;
  serving_.notify_all();
}

void Workload::let_others_run() {
  pass_turn();
  take_turn();
}

void Workload::empty_mailbox() {
  while (const std::optional<Letter> letter = collect()) {
    rig.wait(shared_stream, letter->sent);
    rig.verify(letter->block, 0, shared_stream);
    allocator.free(letter->block, shared_stream);
  }
}

void Workload::finish() {
  empty_mailbox();
  if (!mix.shares_legacy_stream) rig.destroy_stream(shared_stream);
}

bool Workload::has_room_for_a_letter() { return letters() < 2 * std::size_t{mix.threads} + 4; }

void Workload::post(const Letter& letter) {
  const std::lock_guard lock(mutex_);
  mailbox_.push_back(letter);
}

std::optional<Letter> Workload::collect() {
  const std::lock_guard lock(mutex_);
  if (mailbox_.empty()) return std::nullopt;
  const Letter letter = mailbox_.front();
  mailbox_.pop_front();
  return letter;
}

std::size_t Workload::letters() {
  const std::lock_guard lock(mutex_);
  return mailbox_.size();
}

}  // namespace warmpool::soak
