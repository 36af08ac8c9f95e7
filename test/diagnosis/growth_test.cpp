#include "pool/diagnosis/growth.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "base/units.hpp"

namespace warmpool::diagnosis {
namespace {

constexpr double kMebibyte = kMiB;

// A holder's MiB at each second, seen four times a second as the publishing thread sees it.
using Shape = std::function<double(double seconds)>;

class Watched {
 public:
  explicit Watched(Shape shape) : shape_(std::move(shape)) {}

  std::optional<Growth> after(double seconds) {
    for (; now_ <= seconds; now_ += 0.25) {
      history.add({static_cast<std::uint64_t>(now_ * 1e9),
                   static_cast<std::uint64_t>(shape_(now_) * kMebibyte)});
    }
    return find_growth(history.levels());
  }

  // At how many of the whole seconds in the range the holder counts as growing.
  int alarms(int from, int to) {
    int count = 0;
    for (int second = from; second < to; ++second) count += after(second) ? 1 : 0;
    return count;
  }

  History history;

 private:
  Shape shape_;
  double now_ = 0;
};

// Memory that comes and goes with each step of work, caught at a random point of the step.
Shape with_steps(double most, const Shape& floor, unsigned seed = 1) {
  return [=, random = std::mt19937(seed)](double seconds) mutable {
    return floor(seconds) + std::uniform_real_distribution<double>(0, most)(random);
  };
}

TEST(Growth, ASteadyLeakIsFoundWithItsRate) {
  Watched leak([](double seconds) { return 2000 + 10 * seconds; });
  EXPECT_FALSE(leak.after(2));
  EXPECT_EQ(leak.alarms(4, 100), 96);
  EXPECT_NEAR(leak.after(100)->bytes_per_second(), 10 * kMebibyte, kMebibyte / 2);
}

TEST(Growth, TheProgramsStartDoesNotInflateTheRate) {
  Watched leak([](double seconds) { return seconds < 1 ? 0 : 2000 + 100 * seconds; });
  EXPECT_NEAR(leak.after(50).value().bytes_per_second(), 100 * kMebibyte, 5 * kMebibyte);
}

TEST(Growth, ALeakIsFoundUnderWorkThatIsMuchLarger) {
  Watched leak(with_steps(20'000, [](double seconds) { return 5000 + 2 * seconds; }));
  EXPECT_GE(leak.alarms(1800, 2000), 195);
  EXPECT_NEAR(leak.after(2000).value().bytes_per_second(), 2 * kMebibyte, kMebibyte / 2);
}

TEST(Growth, ALeakAtEachEpochIsFound) {
  Watched leak([](double seconds) { return 5000 + 300 * std::floor(seconds / 600); });
  EXPECT_EQ(leak.alarms(6000, 7200), 1200);
}

TEST(Growth, ALeakThatBeginsAfterADayIsFoundWithinSecondsFromASmallHistory) {
  constexpr double kDay = 86'400;
  Watched leak([](double seconds) { return 5000 + 50 * std::max(0.0, seconds - kDay); });
  EXPECT_FALSE(leak.after(kDay));
  EXPECT_NEAR(leak.after(kDay + 10).value().bytes_per_second(), 50 * kMebibyte, 5 * kMebibyte);
  EXPECT_LT(leak.history.levels().size(), 500U);
}

TEST(Growth, SteadyWorkRaisesNoAlarm) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Watched work(with_steps(
        20'000, [](double) { return 5000; }, seed));
    EXPECT_EQ(work.alarms(10, 600), 0) << seed;
  }
}

TEST(Growth, ARiseThatHasEndedIsNoLeak) {
  Watched loading([](double seconds) { return 1000 * std::min(seconds, 30.0); });
  EXPECT_EQ(loading.alarms(45, 600), 0);
  Watched jumps([](double seconds) { return seconds < 20 ? 100 : seconds < 40 ? 5000 : 9000; });
  EXPECT_EQ(jumps.alarms(0, 600), 0);
}

TEST(Growth, ACacheThatIsEmptiedAgainAndAgainIsNoLeak) {
  Watched cache([](double seconds) { return 100 * std::fmod(seconds, 40); });
  EXPECT_EQ(cache.alarms(40, 1200), 0);
}

}  // namespace
}  // namespace warmpool::diagnosis
