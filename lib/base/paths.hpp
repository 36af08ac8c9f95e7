// The paths that the user gives. In each, %p is the process's id, %h the host's name and %% a
// percent sign; any other percent sign stays.
#pragma once

#include <string>

namespace warmpool::paths {

std::string expand(const std::string& pattern);

// The pattern that `expand` turns into this path.
std::string escaped(const std::string& path);

// Makes a pattern independent of the working folder. An empty pattern stays empty.
std::string absolute(const std::string& pattern);

// As `expand`, but if another process of this run, or another copy of the library, has written that
// file, it returns another name in the same folder: "run.4121.trace" for "run.trace". The same
// pattern gives the same answer again. The file may be created, empty.
std::string claim(const std::string& pattern);

// Makes the processes that this one starts, or becomes, one run. Otherwise a run begins when the
// library is loaded. Changes the environment.
void begin_run();

std::string host_name();

}  // namespace warmpool::paths
