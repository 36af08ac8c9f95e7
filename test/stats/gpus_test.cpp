#include "stats/gpus.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "stats/jobs.hpp"
#include "stats/views.hpp"

namespace warmpool::command {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class PhysicalGpus : public testing::Test {
 protected:
  // The older process has the older reading of what is free.
  PhysicalGpus() {
    Snapshot& older = survey.processes[2].snapshot;
    older.unix_milliseconds -= 1000;
    older.pools[0].free_bytes = kGiB;
  }

  Survey survey{{job(10, 2), job(11, 1), job(12, 1)}, 0, {}};
};

TEST_F(PhysicalGpus, ProcessesThatAllSayDevice0AreListedByTheirGpus) {
  EXPECT_THAT(
      list_text(survey),
      AllOf(ContainsRegex("00000000:1B:00.0 +GPU-00000001 +NVIDIA H100 +70.0 GiB +80.0 GiB\n"
                          "00000000:2B:00.0 +GPU-00000002"),
            ContainsRegex("10 +2B:00.0 +7.0 GiB[^\n]*\n +10 +pinned"),
            ContainsRegex("11 +1B:00.0 +7.0 GiB")));
  EXPECT_THAT(process_text(survey.processes[0]),
              HasSubstr("bus id 00000000:2B:00.0, GPU-00000002-aaaa-bbbb-cccc-dddddddddddd"));
}

TEST_F(PhysicalGpus, JsonSumsThePoolsOfEachGpu) {
  const nlohmann::json all = nlohmann::json::parse(list_json(survey));
  ASSERT_EQ(all["gpus"].size(), 2U);
  const nlohmann::json& first = all["gpus"][0];
  EXPECT_EQ(first["bus_id"], "00000000:1B:00.0");
  EXPECT_EQ(first["reserved_bytes"], 15 * kGiB);
  EXPECT_EQ(first["free_bytes"], 70 * kGiB);
  EXPECT_EQ(all["processes"][1]["pools"][0]["device_uuid"], first["uuid"]);
}

TEST_F(PhysicalGpus, MetricsKeepTheOrdinalAndAddTheUuidAndBusId) {
  const std::string gpu =
      R"(uuid="GPU-00000001-aaaa-bbbb-cccc-dddddddddddd",bus_id="00000000:1B:00.0")";
  EXPECT_THAT(prometheus_text(survey),
              AllOf(HasSubstr(R"(memory="device",device="0",)" + gpu + R"(,pool="0"} 7516192768)"),
                    HasSubstr(R"(memory="pinned",pool="0"})"),
                    HasSubstr("\nwarmpool_gpu_free_bytes{" + gpu + "} 75161927680\n"),
                    HasSubstr("\nwarmpool_gpu_capacity_bytes{" + gpu + "} 85899345920\n")));
}

TEST_F(PhysicalGpus, EachHasAShortNameOfItsOwn) {
  survey.processes[0].snapshot.pools[0].device_bus_id = "00000003:00:00.0";
  std::vector<PhysicalGpu> gpus = gpus_in(survey);
  EXPECT_EQ(short_name(gpus.at(0), gpus), "1B:00.0");
  EXPECT_EQ(short_name(gpus.at(1), gpus), "3:00:00.0");
  // The instances of a divided GPU have one bus id.
  gpus[1].bus_id = gpus[0].bus_id;
  EXPECT_EQ(short_name(gpus[1], gpus), "GPU-00000002");
}

TEST_F(PhysicalGpus, ManagedMemoryAddsNothingToAGpusFigures) {
  const std::vector<PhysicalGpu> gpus =
      gpus_in({{{"s.json", false, read_snapshot(kSampleOfVersion2)}}, 0, {}});
  ASSERT_EQ(gpus.size(), 1U);
  EXPECT_EQ(gpus[0].total_bytes, 80 * kGiB);
  EXPECT_EQ(gpus[0].live_bytes, 7 * kGiB);
}

}  // namespace
}  // namespace warmpool::command
