// Routes to the driver that could pass the hooks by, and libraries that intercept it too.
#include <cstdlib>
#include <filesystem>

#include "preload/clients.hpp"

namespace warmpool {
namespace {

using testing::HasSubstr;

constexpr const char* kOurs = "libwarmpool-preload.so";

std::string folder_of(const std::filesystem::path& file) {
  return file.parent_path().native() + ":";
}

// The libraries are given by name, since LD_PRELOAD cannot hold a folder with a space.
Outcome run_with(const std::string& preloads, const Words& command,
                 const std::string& more_folders = "") {
  Words words = {"env", "LD_PRELOAD=" + preloads,
                 "LD_LIBRARY_PATH=" + folder_of(WARMPOOL_SIM) + folder_of(WARMPOOL_PRELOAD) +
                     more_folders + client("")};
  words.insert(words.end(), command.begin(), command.end());
  return run({}, words);
}

std::string ours_before(const std::string& other) { return kOurs + (":" + other); }
std::string ours_after(const std::string& other) { return other + ":" + kOurs; }

Words host(const char* way, const char* plugin = "libplugin.so") {
  return {client("host"), way, client(plugin)};
}

TEST(PreloadRoutes, NothingIsPooledBehindAPreloadedDriver) {
  const Outcome outcome = run_with(ours_after("libcuda.so.1"), host("plain"));
  EXPECT_EQ(outcome.out, "not pooled\n");
  EXPECT_THAT(outcome.err, HasSubstr("comes before the preload"));
}

TEST(PreloadRoutes, RunPutsThePreloadBeforeAPreloadedDriver) {
  const std::string folder = std::filesystem::path(WARMPOOL_SIM).parent_path();
  const Words site = {"LD_LIBRARY_PATH=" + folder, "LD_PRELOAD=libm.so.6 libcuda.so.1"};
  EXPECT_EQ(run({}, host("plain"), site).out, "pooled\n");
}

TEST(PreloadRoutes, ADeeplyBoundLibraryFreesAndCapturesThroughTheHooks) {
  EXPECT_EQ(run({}, host("deep")).out, "pooled\n");
  EXPECT_EQ(run({}, host("deep-dlmopen")).out, "pooled\n");
}

TEST(PreloadRoutes, NothingIsPooledIfADeeplyBoundLibraryCameBeforeTheDriver) {
  const Outcome outcome = run({}, host("deep-first"));
  EXPECT_EQ(outcome.out, "not pooled\n");
  EXPECT_THAT(outcome.err, HasSubstr("RTLD_DEEPBIND"));
}

TEST(PreloadRoutes, AnotherNamespaceCannotReachThePoolsBlocks) {
  EXPECT_EQ(run({}, host("apart")).out, "pooled\n");
}

TEST(PreloadRoutes, DlopenStillSearchesTheCallersOwnPath) {
  EXPECT_EQ(run({}, {client("host"), "plain", "libplugin.so"}).out, "pooled\n");
}

TEST(PreloadRoutes, AWrapperSeesTheProgramsFreesAndNoneOfThePools) {
  for (const char* wrapper : {"libwrapper.so", "libwrapper_by_next.so"}) {
    for (const std::string& order : {ours_before(wrapper), ours_after(wrapper)}) {
      EXPECT_EQ(run_with(order, {client("mixed")}).out, "wrapped\nwrapped\npooled\n") << order;
      EXPECT_EQ(run_with(order, host("plain")).out, "wrapped\nwrapped\npooled\n") << order;
    }
  }
}

TEST(PreloadRoutes, NothingIsPooledBesideAWrapperThatSkipsOurDlsym) {
  const char* wrapper = "libwrapper_by_dlvsym.so";
  for (const std::string& order : {ours_before(wrapper), ours_after(wrapper)}) {
    EXPECT_EQ(run_with(order, host("plain")).out, "wrapped\nwrapped\nnot pooled\n") << order;
  }
}

TEST(PreloadRoutes, PoolingStopsIfTheDriversTableCannotBeChanged) {
  const Outcome outcome = run({}, {client("odd_host"), "protected"});
  EXPECT_EQ(outcome.out, "not pooled\n");
  EXPECT_THAT(outcome.err, HasSubstr("the system forbids"));
}

TEST(PreloadRoutes, AWrapperAmongAPluginsOwnLibrariesSeesItsFrees) {
  EXPECT_EQ(run({}, host("plain", "libwrapped_plugin.so")).out, "wrapped\nwrapped\npooled\n");
}

TEST(PreloadRoutes, AQuotaSeesWhatItWouldWithoutThePreload) {
  for (const std::string& order :
       {std::string("libquota.so"), ours_before("libquota.so"), ours_after("libquota.so")}) {
    EXPECT_EQ(run_with(order, {client("mixed")}).out, "not pooled\n5 allocations, 5 frees\n")
        << order;
  }
}

TEST(PreloadRoutes, NothingIsPooledBesideAQuotaThatExportsOnlyDlsym) {
  const char* quota = "libquota_by_dlsym.so";
  for (const std::string& order : {ours_before(quota), ours_after(quota)}) {
    EXPECT_THAT(run_with(order, {client("linked")}).err, HasSubstr("intercepts dlsym")) << order;
  }
}

TEST(PreloadRoutes, AMockOfUcxSeesThePoolsMemoryComeAndGo) {
  EXPECT_EQ(run({}, {client("ucx_user"), client("libucm_mock.so")}).out, "pooled\n");
}

TEST(PreloadRoutes, UcxSeesThePoolsMemoryComeAndGo) {
  const char* library = std::getenv("WARMPOOL_TEST_UCX");
  const Words command = {client("ucx_user"), library != nullptr ? library : WARMPOOL_UCX};
  if (!std::filesystem::exists(command[1])) {
    GTEST_SKIP() << "no UCX with CUDA was found; set WARMPOOL_TEST_UCX to its libucm_cuda.so";
  }
  const std::string folders =
      folder_of(WARMPOOL_CUDART) + folder_of(std::filesystem::path(command[1]).parent_path());
  const Outcome plain = run_with("", command, folders);
  if (plain.status == 77) GTEST_SKIP() << "even without the preload: " << plain.out;
  EXPECT_EQ(plain.out, "not pooled\n");
  EXPECT_EQ(run_with(kOurs, command, folders).out, "pooled\n");
}

TEST(PreloadRoutes, NothingIsPooledIfUcxIsToRedirectLinkedCalls) {
  EXPECT_EQ(run({}, {client("mixed")}, {"UCX_MEM_CUDA_HOOK_MODE=bistro,reloc"}).out,
            "not pooled\n");
}

TEST(PreloadRoutes, AVariableNamedLikeAHookedCallStaysAVariable) {
  const Words command = {client("variables_user"), client("libvariables.so")};
  EXPECT_EQ(run({}, command).out, "done\n");
  EXPECT_EQ(run_with(ours_before("libvariables.so"), command).out, "done\n");
}

}  // namespace
}  // namespace warmpool
