// A worker's captures and launches.
#include "soak/worker.hpp"

namespace warmpool::soak {

// The graph forks over the thread's own two streams, and may have an input and an output.
void Worker::capture(Job& seat) {
  if (!is_pool()) return capture_without_a_pool(seat);
  std::array<Job, 2> forks;
  for (unsigned i = 0; i < 2; ++i) forks[i].stream = seats_[kBorrowed + i].stream;
  if (!seat.blocks.empty() && below(2) == 0) {
    forks[0].blocks.push_back(pick(seat));
    rig_.order(seat.stream, seats_[0].stream);  // Which each launch follows.
  }

  rig_.begin_capture(forks[0].stream, below(2) == 0);
  free(forks[0]);
  rig_.order(forks[0].stream, forks[1].stream);
  for (std::size_t left = below(32); left > 0; --left) {
    const std::size_t which = below(2);
    step_in_capture(forks[which], forks[1 - which]);
  }
  const std::size_t outputs = below(2);
  while (!forks[1].blocks.empty()) free(forks[1]);
  while (forks[0].blocks.size() > outputs) free(forks[0]);
  rig_.order(forks[1].stream, forks[0].stream);
  graphs_.push_back(rig_.end_capture(forks[0].stream));

  // The graph still writes its output after the free.
  for (const Block& output : forks[0].blocks) {
    launch_in_turn(graphs_.back(), seat);
    rig_.verify(output, any_delay(), seat.stream);
    call().free(output, seat.argument());
    rig_.order(seat.stream, seats_[0].stream);
  }
  if (graphs_.size() > below(3)) {
    rig_.destroy_graph(graphs_.front());
    graphs_.pop_front();
  }
}

void Worker::step_in_capture(Job& fork, Job& sibling) {
  const std::size_t choice = below(6);
  if (fork.blocks.empty() || choice == 0) {
    take_and_fill({Order::Kind::on_stream, 1 + any_size() / 4}, fork);
  } else if (choice == 1) {
    move_to(fork, sibling);
  } else if (choice == 2) {
    free_after_use_on(fork, sibling);
  } else {
    free(fork);
  }
}

// CUDA's own calls are forbidden in a capture, so the graph only reads a block, which outlives it.
void Worker::capture_without_a_pool(Job& seat) {
  if (seat.blocks.empty()) return;
  CUstream own = seats_[kBorrowed].stream;
  rig_.begin_capture(own, below(2) == 0);
  rig_.verify(seat.blocks.back(), any_delay(), own);
  CUgraphExec graph = rig_.end_capture(own);
  for (int i = 0; i < 2; ++i) rig_.launch(graph, seat.stream);
  rig_.destroy_graph(graph);
}

void Worker::launch(Job& seat) {
  if (!graphs_.empty()) launch_in_turn(graphs_[below(graphs_.size())], seat);
}

// Behind this thread's earlier launches, and behind the other uses of inputs and outputs.
void Worker::launch_in_turn(CUgraphExec graph, const Job& seat) {
  rig_.order(seats_[0].stream, seat.stream);
  rig_.launch(graph, seat.stream);
  rig_.order(seat.stream, seats_[0].stream);
}

}  // namespace warmpool::soak
