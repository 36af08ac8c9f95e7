#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <sstream>

#include "tools/command.hpp"
#include "trace/scratch_folder.hpp"
#include "warmpool/settings.hpp"

namespace warmpool {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Typed = std::vector<std::string>;

void expect_mistake(const Typed& typed, const std::string& cause, const Typed& variables = {}) {
  const Outcome outcome = run_command(typed, variables);
  EXPECT_EQ(outcome.status, 2) << cause;
  EXPECT_THAT(outcome.err, HasSubstr(cause));
  EXPECT_EQ(outcome.out, "") << cause;
}

// What `printenv` finds under `warmpool run` with these flags.
std::string variable_under(Typed flags, const std::string& name, const Typed& variables = {}) {
  flags.insert(flags.begin(), "run");
  flags.insert(flags.end(), {"printenv", name});
  const Outcome outcome = run_command(flags, variables);
  return outcome.out.substr(0, outcome.out.find('\n'));
}

TEST(CommandLine, TheProgramOfRunBeginsAtTheFirstWordThatIsNoFlag) {
  EXPECT_EQ(run_command({"run", "printf", "[%s]", "--limit", "--", "-h"}).out, "[--limit][--][-h]");
  EXPECT_EQ(variable_under({"--summary", "--limit", "8G"}, "WARMPOOL_LIMIT"), "8G");
  EXPECT_EQ(variable_under({"--publish", "off"}, "WARMPOOL_PUBLISH"), "off");
  EXPECT_EQ(variable_under({"--publish", "false", "--"}, "WARMPOOL_PUBLISH"), "false");
  EXPECT_EQ(run_command({"run", "--summary", "false"}).status, 1);
}

TEST(CommandLine, StacksMayStandAlone) {
  EXPECT_EQ(variable_under({"--stacks"}, "WARMPOOL_STACKS"), "on");
  EXPECT_EQ(variable_under({"--stacks", "--"}, "WARMPOOL_STACKS"), "on");
  EXPECT_EQ(variable_under({"--stacks", "all"}, "WARMPOOL_STACKS"), "all");
  EXPECT_EQ(variable_under({"--stacks", "4MiB"}, "WARMPOOL_STACKS"), "4MiB");
  expect_mistake({"run", "--stacks", "al", "--", "echo"}, R"(bad value "al")");
}

TEST(CommandLine, PythonTakesThePlaceOfThePreload) {
  EXPECT_EQ(variable_under({"--python"}, "WARMPOOL_PYTHON"), "on");
  EXPECT_EQ(variable_under({"--python", "Torch, cupy"}, "WARMPOOL_PYTHON"), "torch,cupy");
  EXPECT_EQ(variable_under({"--python", "--limit", "1G"}, "WARMPOOL_LIMIT"), "1G");
  EXPECT_THAT(variable_under({"--python"}, "LD_PRELOAD"), Not(HasSubstr("warmpool")));
  EXPECT_THAT(variable_under({"--python=off"}, "LD_PRELOAD", {"WARMPOOL_PYTHON=on"}),
              HasSubstr("warmpool"));
  EXPECT_THAT(run_command({"run", "true"}, {"WARMPOOL_PYTHON=1"}).err, HasSubstr("only Python"));
  EXPECT_EQ(run_command({"doctor", "--sim"}, {"WARMPOOL_PYTHON=on"}).err.find("WARMPOOL_PYTHON"),
            std::string::npos);
  expect_mistake({"run", "--python", "pytorch,cupy", "echo"}, "did you mean torch?");
  expect_mistake({"run", "echo"}, "for WARMPOOL_PYTHON", {"WARMPOOL_PYTHON=jax"});
  expect_mistake({"run", "--python", "--observe", "echo"}, "leave one of them out");
}

TEST(CommandLine, APythonWithoutThePackageIsNamed) {
  const ScratchFolder folder;
  const auto script = [&](const char* name, const std::string& text) {
    std::filesystem::permissions(folder.write(name, text), std::filesystem::perms::owner_all);
    return (folder.path() / name).string();
  };
  // Each of these stands in for a Python, and gives its answer to any question.
  const std::string without = script("python3.1", "#!/bin/sh\nexit 3\n");
  const std::string with = script("python3.2", "#!/bin/sh\nexit 0\n");
  for (const std::string& program : {without, script("job", "#!/usr/bin/env python3.1\n")}) {
    EXPECT_THAT(run_command({"run", "--python", program}, {"PATH=" + folder.path().string()}).err,
                HasSubstr("python3.1 lacks the warmpool package"));
  }
  EXPECT_EQ(run_command({"run", "--python", with}).err, "");
}

TEST(CommandLine, ATypoGetsASuggestion) {
  expect_mistake({"run", "--limt", "8G", "echo"}, R"(no flag "--limt"; did you mean --limit?)");
  expect_mistake({"replay", "-limit", "8G"}, "did you mean --limit?");
  expect_mistake({"doctor", "--page_size=2M"}, "did you mean --page-size?");
  expect_mistake({"stats", "--prom"}, "did you mean --prometheus?");
  expect_mistake({"top", "--frobnicate"}, "top has no flag \"--frobnicate\"\n");
  expect_mistake({"stat"}, "did you mean `warmpool stats`?");
  expect_mistake({"repaly", "a.csv"}, "did you mean `warmpool replay`?");
  expect_mistake({"./app"}, "put `warmpool run` before it");
  expect_mistake({"--sim", "doctor"}, R"(before "--sim", name a command)");
  expect_mistake({"replay", "a.csv", "b.csv", "c.csv"}, R"("b.csv" is one argument too many)");
  EXPECT_THAT(run_command({"doctor", "--sim"}, {"WARMPOOL_LIMT=1G"}).err,
              HasSubstr("did you mean WARMPOOL_LIMIT?"));
}

TEST(CommandLine, AFlagIsNeverTakenForAMissingValue) {
  expect_mistake({"run", "--record", "--summary", "echo"}, "--record needs a value");
  expect_mistake({"run", "--record", "--", "echo"}, "--record needs a value");
  expect_mistake({"run", "--record=", "--summary", "echo"}, "--record needs a value");
  expect_mistake({"doctor", "--compact=maybe"}, "for compact: expected on or off");
  expect_mistake({"doctor", "--sim=maybe"}, "--sim = maybe");
  expect_mistake({"report", "a.csv", "-o"}, "--output needs a value");
}

TEST(CommandLine, AValueThatCannotBeMeantStopsTheCommand) {
  expect_mistake({"run", "--limit", "8000", "echo"}, "did you mean 8000MiB?");
  expect_mistake({"run", "echo"}, "for WARMPOOL_RECORD", {"WARMPOOL_RECORD=1"});
  expect_mistake({"doctor", "--sim"}, "did you mean 16GiB", {"WARMPOOL_SIM_DEVICE_BYTES=16"});
  EXPECT_THAT(run_command({"doctor", "--sim"}, {"WARMPOOL_SIM_DEVICE_BYTES=16G"}).out,
              HasSubstr("16.0 GiB"));
  EXPECT_EQ(variable_under({"--warm-up", "1GiB"}, "WARMPOOL_WARM_UP"), "1GiB");
}

TEST(CommandLine, AnOutputThatCannotBeWrittenStopsTheCommand) {
  const ScratchFolder folder;
  for (const char* flag :
       {"--record", "--save-profile", "--snapshot-at-exit", "--snapshot-on-oom"}) {
    expect_mistake({"run", flag, folder.path() / "absent/%p", "echo"}, "folder does not exist");
    expect_mistake({"run", flag, folder.path(), "echo"}, "it is a folder");
  }
  expect_mistake({"run", "--record", folder.write("job", "#!/bin/sh\n"), "echo"},
                 "it is a program");
  EXPECT_EQ(run_command({"run", "--record", folder.path() / "%h/trace", "true"}).status, 0);
}

TEST(CommandLine, AFlagThatHasNoEffectGetsAWarning) {
  const auto warning = [](const Typed& typed) { return run_command(typed).err; };
  EXPECT_THAT(warning({"run", "--compact", "true"}), HasSubstr("add --backing mapped"));
  EXPECT_EQ(warning({"run", "--compact", "--backing", "mapped", "true"}), "");
  EXPECT_EQ(warning({"run", "--python", "--compact", "true"}), "");
  EXPECT_THAT(warning({"run", "--python", "--zero", "true"}), HasSubstr("--zero has no effect"));
  EXPECT_THAT(warning({"replay", "a.csv", "--free", "deferred"}),
              HasSubstr("--free has no effect"));
  EXPECT_THAT(warning({"doctor", "--sim", "--record", "a"}), HasSubstr("--record has no effect"));
}

TEST(CommandLine, RunGivesTheSimulatedDriversPathForStaticallyLinkedPools) {
  EXPECT_TRUE(std::filesystem::exists(variable_under({"--sim"}, "WARMPOOL_DRIVER")));
}

TEST(Help, EachCommandsHasExamplesAndFitsATerminal) {
  for (const std::string name : {"", "run", "stats", "top", "report", "replay", "doctor"}) {
    const Outcome outcome = run_command(name.empty() ? Typed{"help"} : Typed{"help", name});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, HasSubstr("Examples:\n  warmpool " + name));
    std::istringstream lines(outcome.out);
    for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 80U) << line;
  }
}

TEST(Help, DescribesTheUsualSettingsAndNamesTheRestEvenWhenAVariableIsBad) {
  const std::string usual = run_command({"run", "--help"}, {"WARMPOOL_LIMIT=lots"}).out;
  const std::string all = run_command({"run", "--help-all"}).out;
  EXPECT_THAT(usual, AllOf(HasSubstr("[--] COMMAND"), HasSubstr("--limit SIZE"),
                           HasSubstr("(default none)"), Not(HasSubstr("WARMPOOL_THREAD_CACHE"))));
  for (const SettingInfo& setting : list_settings()) {
    EXPECT_THAT(usual, HasSubstr("--" + setting.name));
    EXPECT_THAT(all, HasSubstr(setting.variable));
  }
  EXPECT_THAT(run_command({"replay", "--help-all"}).out,
              AllOf(HasSubstr("WARMPOOL_THREAD_CACHE"), Not(HasSubstr("--early-start"))));
}

}  // namespace
}  // namespace warmpool
