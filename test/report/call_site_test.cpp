#include "record/call_site.hpp"

#include <gmock/gmock.h>

namespace warmpool {
namespace {

using Frames = std::vector<std::string>;

TEST(CallSite, AShortNameHasNoReturnTypeTemplateArgumentsOrParameters) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"main", "main"},
      {"<module>", "<module>"},
      {"Cache::grow(unsigned long) const", "Cache::grow"},
      {"Cache::take() &&", "Cache::take"},
      {"std::vector<int, std::allocator<int> > const& load<std::pair<int, float> >(void (*)(int))",
       "load"},
      {"void constrain<int>(int)", "constrain"},
      {"(anonymous namespace)::Job<3>::step(int) [clone .isra.0]", "Job::step"},
      {"name[abi:cxx11](int)", "name"},
      {"run(int)::{lambda(int)#1}::operator()(int) const", "run::{lambda#1}"},
      {"Log::operator<<(int)", "Log::operator<<"},
      {"Job::operator()(int)", "Job::operator()"},
      {"void thrust::sort<thrust::device_ptr<int, cut...", "thrust::sort"}};
  for (const auto& [whole, expected] : cases) EXPECT_EQ(short_function(whole), expected) << whole;
}

TEST(CallSite, AShortFrameKeepsTheFilesNameAndTheLine) {
  EXPECT_EQ(short_frame("f(void (*)(int)) (/src/a.cpp:42)"), "f (a.cpp:42)");
  EXPECT_EQ(short_frame("f(int) (/opt/app+0x1a2b, build 00ff00ff)"), "f (app+0x1a2b)");
  EXPECT_EQ(short_frame("libc.so.6+0x27249"), "libc.so.6+0x27249");
  EXPECT_EQ(short_frame("step (/home/a (copy)/train.py:7)"), "step (train.py:7)");
  EXPECT_EQ(short_frame("step (/home/a :)/train.py:7)"), "step (train.py:7)");
  for (const char* odd : {"", ")", "()", " ()", "(no frames, it seems)", "a:", "+0x"}) {
    EXPECT_EQ(short_frame(odd), odd);
  }
}

TEST(CallSite, APythonStackOpensAtTheUsersLine) {
  Frames stack = {"c10::cuda::malloc(int) (??:0)",
                  "forward (/env/lib/python3.11/site-packages/torch/nn/modules/linear.py:134)",
                  "forward (/env/lib/python3.11/site-packages/transformers/gpt2.py:600)",
                  "inner (/usr/lib/python3.11/contextlib.py:81)",
                  "evaluate (/home/me/train.py:88)",
                  "<module> (/home/me/train.py:120)"};
  EXPECT_EQ(call_site(stack), "evaluate (train.py:88)");
  stack.resize(4);
  stack.emplace_back("<module> (/env/bin/serve:8)");
  EXPECT_EQ(call_site(stack), "forward (gpt2.py:600)");
}

TEST(CallSite, ANativeStackOpensPastLibrariesAndWrappers) {
  const Frames stack = {"cudaMalloc (app+0x10)",
                        "gpu_malloc(unsigned long) (app+0x20)",
                        "void std::vector<int, Gpu<int> >::resize(unsigned long) (app+0x30)",
                        "Buffer (/opt/include/warmpool/buffer.hpp:12)",
                        "Cache<float>::grow(int) (/src/cache.cpp:42)",
                        "libc.so.6+0x27249"};
  EXPECT_EQ(call_site(stack), "Cache::grow (cache.cpp:42)");
}

TEST(CallSite, AFrameworksTagYieldsToTheCallSiteAndTheUsersDoesNot) {
  const Frames stack = {"load (/a/model.py:3)"};
  EXPECT_EQ(holder_name({"torch", stack}), "load (model.py:3)");
  EXPECT_EQ(holder_name({"", stack}), "load (model.py:3)");
  EXPECT_EQ(holder_name({"torch/kv", stack}), "torch/kv");
  EXPECT_EQ(holder_name({"torch", {}}), "torch");
}

}  // namespace
}  // namespace warmpool
