// Writes a long trace, to measure `warmpool report` with. bench/README.md has the commands.
//   long-trace FILE EVENTS LIVE_BLOCKS
// A FILE that ends in .csv is a CSV trace. Any other is a recorded one, with 1,000 labels.
#include <cmath>
#include <fstream>
#include <iostream>
#include <random>
#include <set>

#include "record/trace/recorder.hpp"
#include "report/simulator.hpp"

namespace warmpool {
namespace {

using Op = RecordedEvent::Op;

constexpr std::uint32_t kStreams = 4;
constexpr std::uint32_t kLabels = 1000;

// Replaces random blocks of a working set of about 20 GiB, whose sizes span 12 doublings.
template <class Emit>
void generate(std::uint64_t events, std::uint64_t live, Emit emit) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> doublings(-12, 0);
  const double largest = std::min(8.3 * 20 * kGiB / static_cast<double>(live), 1.0 * kGiB);
  std::vector<RecordedEvent> slots(live);
  std::uint32_t blocks = 0;
  for (std::uint64_t made = 0; made < events; ++made) {
    const std::uint64_t index = blocks < live ? blocks : random() % live;
    RecordedEvent& slot = slots[index];
    if (slot.bytes != 0) {
      slot.op = Op::free;
      emit(slot);
      if (++made == events) break;
    }
    slot = {.bytes = 1 + static_cast<Bytes>(largest * std::exp2(doublings(random))),
            .block = blocks++,
            .stream = static_cast<std::uint32_t>(index % kStreams),
            .label = 1 + static_cast<std::uint32_t>(random() % kLabels)};
    emit(slot);
  }
}

void write_csv(const std::string& path, std::uint64_t events, std::uint64_t live) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path);
  file << "op,id,bytes,stream\n";
  generate(events, live, [&](const RecordedEvent& event) {
    file << (event.op == Op::free ? "free," : "alloc,") << event.block << ',' << event.bytes << ','
         << event.stream << '\n';
  });
}

// The pool places the blocks, on the simulated driver.
void write_recorded(const std::string& path, std::uint64_t events, std::uint64_t live) {
  constexpr Bytes kPage = 8 * kMiB;
  report::Simulator simulator(report::kUsualDevice);
  Pool pool(0, simulator.settings());
  const std::vector<command::GpuStream> streams(kStreams);
  recorder::start({path, "long-trace", true,
                   [](const char*, std::function<void()> body) { return std::thread(body); },
                   [](std::uint32_t label) {
                     return Label{"layer " + std::to_string(label % 50),
                                  {"site_" + std::to_string(label), "step", "main"}};
                   }});
  const std::uint16_t number =
      recorder::add_pool({MemoryKind::device, 0, "", "mapped", report::kUsualDevice});
  std::set<std::uint64_t> pages;
  generate(events, live, [&](RecordedEvent& event) {
    const Stream stream = streams[event.stream].handle();
    if (event.op == Op::free) {
      pool.deallocate(pointer_to(Address{event.address}), stream);
    } else {
      event.address = warmpool::number(address_of(pool.allocate(event.bytes, stream)));
      for (auto at = round_down(event.address, kPage); at < event.address + event.bytes;
           at += kPage) {
        if (pages.insert(at).second) recorder::record({Op::reserve, number, 0, at, kPage});
      }
    }
    recorder::record({event.op, number, event.label, event.address, event.bytes, event.stream});
  });
  recorder::finish();
}

}  // namespace
}  // namespace warmpool

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw std::invalid_argument("usage: long-trace FILE EVENTS LIVE_BLOCKS");
    const std::string path = argv[1];
    (path.ends_with(".csv") ? warmpool::write_csv : warmpool::write_recorded)(
        path, std::stoull(argv[2]), std::max(1ULL, std::stoull(argv[3])));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
