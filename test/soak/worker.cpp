#include "soak/worker.hpp"

#include <algorithm>
#include <utility>

namespace warmpool::soak {

using Kind = Order::Kind;

Worker::Worker(Workload& workload, std::uint64_t seed)
    : workload_(workload), rig_(workload.rig), random_(seed) {
  seats_[0].stream = CU_STREAM_PER_THREAD;
  seats_[1].stream = workload.shared_stream;
  for (unsigned i = kBorrowed; i < seats_.size(); ++i) seats_[i].stream = rig_.create_stream();
  sink_.stream = rig_.create_stream();
}

void Worker::run() {
  const Weights& weights = workload_.mix.weights;
  using Step = std::pair<unsigned, void (Worker::*)(Job&)>;
  const std::vector<Step> steps = {
      {weights.allocate, &Worker::allocate},
      {weights.allocate_oddly, &Worker::allocate_oddly},
      {weights.allocate_pinned, &Worker::allocate_pinned},
      {weights.upload, &Worker::upload},
      {weights.free, &Worker::free},
      {weights.free_and_wait, &Worker::free_and_wait},
      {weights.free_with_recorded_use, &Worker::free_with_recorded_use},
      {weights.hand_off, &Worker::hand_off},
      {weights.move, &Worker::move},
      {weights.send, &Worker::send},
      {weights.receive, &Worker::receive},
      {weights.replace_stream, &Worker::replace_stream},
      {weights.toggle_attachment, &Worker::toggle_attachment},
      {weights.synchronize, &Worker::synchronize},
      {weights.capture, &Worker::capture},
      {weights.launch, &Worker::launch},
      {weights.trim, &Worker::trim},
      {weights.move_limit, &Worker::move_limit},
      {weights.check_stats, &Worker::check_stats}};
  std::vector<unsigned> shares(steps.size());
  std::ranges::transform(steps, shares.begin(), &Step::first);
  std::discrete_distribution<std::size_t> any_step(shares.begin(), shares.end());

  for (Job& seat : seats_) {
    if (weights.toggle_attachment != 0 && below(2) == 0) toggle_attachment(seat);
  }
  for (std::size_t left = 1 + below(2 * std::size_t{workload_.mix.steps}); left > 0; --left) {
    const auto step = steps[any_step(random_)].second;
    (this->*step)(any_seat());
    workload_.let_others_run();
  }

  for (CUgraphExec graph : graphs_) rig_.destroy_graph(graph);
  for (Job& seat : seats_) {
    while (!seat.blocks.empty()) below(4) == 0 ? send(seat) : free(seat);
    retire(seat);
  }
  rig_.destroy_stream(sink_.stream);
  workload_.operations.fetch_add(operations_, std::memory_order_relaxed);
}

std::size_t Worker::any_size() {
  const Mix& mix = workload_.mix;
  if (!mix.usual_sizes.empty() && below(16) != 0) {
    return mix.usual_sizes[below(mix.usual_sizes.size())];
  }
  return 1 + below(std::max<std::size_t>(mix.largest >> below(15), 1));
}

Block Worker::take(const Order& order, const Job& seat) {
  void* const data = call().allocate(order, seat.argument());
  if (data == nullptr && order.kind != Kind::if_at_hand) {
    workload_.refusals.fetch_add(1, std::memory_order_relaxed);
  }
  return {data, order.bytes, order.kind >= Kind::pinned, random_()};
}

void Worker::take_and_fill(const Order& order, Job& seat) {
  const Block block = take(order, seat);
  if (block.data == nullptr) return;
  rig_.fill(block, seat.stream);
  seat.blocks.push_back(block);
}

Block Worker::take_pinned(const Job& seat) {
  const Kind kind = below(16) == 0 ? Kind::write_combined : Kind::pinned;
  const Block block = take({kind, 1 + any_size() / 4}, seat);
  if (block.data != nullptr) rig_.fill_on_host(block);
  return block;
}

Block Worker::pick(Job& seat) {
  // The newest most often, as in programs, since that is what the caches are made for.
  if (below(2) == 0) std::swap(seat.blocks[below(seat.blocks.size())], seat.blocks.back());
  const Block block = seat.blocks.back();
  seat.blocks.pop_back();
  rig_.verify(block, any_delay(), seat.stream);
  return block;
}

void Worker::keep(Job& seat, const Block& block) {
  rig_.verify(block, 0, seat.stream);
  seat.blocks.push_back(block);
}

void Worker::allocate(Job& seat) {
  is_full(seat) ? free(seat) : take_and_fill({Kind::on_stream, any_size()}, seat);
}

void Worker::allocate_oddly(Job& seat) {
  if (is_full(seat)) return;
  Order order{static_cast<Kind>(below(3)), any_size()};
  if (order.kind == Kind::on_stream) order.alignment = std::size_t{1024} << below(12);
  take_and_fill(order, seat);
}

void Worker::allocate_pinned(Job& seat) {
  if (is_full(seat)) return;
  if (const Block block = take_pinned(seat); block.data != nullptr) keep(seat, block);
}

// The pinned block is freed with its copy still queued behind a delay.
void Worker::upload(Job& seat) {
  if (is_full(seat)) return;
  const Block from = take_pinned(seat);
  if (from.data == nullptr) return;
  Block to = take({Kind::on_stream, from.bytes}, seat);
  to.pattern = from.pattern;
  if (to.data != nullptr) {
    rig_.verify(from, any_delay(), seat.stream);
    rig_.copy_to_device(to, from, seat.stream);
    seat.blocks.push_back(to);
  }
  call().free(from, seat.argument());
}

void Worker::free(Job& seat) {
  if (!seat.blocks.empty()) call().free(pick(seat), seat.argument());
}

void Worker::free_and_wait(Job& seat) {
  if (!seat.blocks.empty()) call().free_and_wait(pick(seat));
}

void Worker::free_after_use_on(Job& seat, const Job& side) {
  if (seat.blocks.empty()) return;
  const Block block = pick(seat);
  pool_call().record_use(block, side.argument());
  rig_.order(seat.stream, side.stream);
  rig_.verify(block, any_delay(), side.stream);
  if (!is_pool()) rig_.order(side.stream, seat.stream);
  call().free(block, seat.argument());
}

void Worker::move_to(Job& from, Job& to) {
  if (from.blocks.empty()) return;
  const Block block = pick(from);
  rig_.order(from.stream, to.stream);
  keep(to, block);
}

void Worker::hand_off(Job& seat) {
  move_to(seat, sink_);
  free(sink_);
}

void Worker::send(Job& seat) {
  if (seat.blocks.empty() || !workload_.has_room_for_a_letter()) return;
  const Block block = pick(seat);
  workload_.post({block, rig_.record(seat.stream)});
}

void Worker::receive(Job& seat) {
  const std::optional<Letter> letter = workload_.collect();
  if (!letter) return;
  rig_.wait(seat.stream, letter->sent);
  keep(seat, letter->block);
  if (is_full(seat)) free(seat);
}

// The old stream goes first, and with work pending, so that the new one may get its handle.
void Worker::replace_stream(Job& seat) {
  if (&seat < &seats_[kBorrowed]) return;
  while (!seat.blocks.empty()) below(4) == 0 ? move_to(seat, seats_[0]) : free(seat);
  retire(seat);
  seat.stream = rig_.create_stream();
}

void Worker::retire(Job& seat) {
  if (seat.attachment) toggle_attachment(seat);
  if (&seat >= &seats_[kBorrowed]) rig_.destroy_stream(seat.stream);
}

void Worker::toggle_attachment(Job& seat) { pool_call().toggle(seat.attachment, seat.stream); }

void Worker::trim(Job& /*seat*/) {
  const bool pinned = below(4) == 0;
  pool_call().trim(below(2) == 0 ? 0 : below(64) * kMebibyte, pinned);
}

void Worker::move_limit(Job& /*seat*/) {
  pool_call().move_limit(below(2) == 0 ? 8 : 3 + static_cast<unsigned>(below(5)));
}

void Worker::check_stats(Job& /*seat*/) { pool_call().check_stats(); }

}  // namespace warmpool::soak
