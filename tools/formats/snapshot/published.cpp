#include "formats/snapshot/published.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "inspect/snapshot/json.hpp"

namespace warmpool {
namespace {

using State = WriterProbe::State;

std::string contents_of(const WriterProbe& probe) {
  if (probe.state() == State::unknown) {
    throw std::system_error(probe.error(), std::generic_category());
  }
  if (probe.size() > kLargestPublishedFile) throw std::system_error(EFBIG, std::generic_category());
  std::string text(probe.size(), '\0');
  const ssize_t got = pread(probe.descriptor(), text.data(), text.size(), 0);
  if (got < 0) throw std::system_error(errno, std::generic_category());
  text.resize(static_cast<std::size_t>(got));
  return text;
}

void fill(PublishedFile& file, const WriterProbe& probe) {
  try {
    file.snapshot = parse_snapshot(contents_of(probe), file.path);
  } catch (const std::system_error& error) {
    file.forbidden = error.code() == std::errc::permission_denied;
    file.problem = formatted("cannot read {}: {}", printable(file.path), error.code().message());
  } catch (const SnapshotError& error) {
    file.problem = error.what();
  }
}

}  // namespace

std::vector<PublishedFile> read_published(const std::string& folder) {
  std::vector<PublishedFile> files;
  for (const auto& [path, pid] : list_published(folder)) {
    const WriterProbe probe(path);
    if (probe.state() == State::abandoned) {
      unlink(path.c_str());
    } else if (probe.state() != State::absent && !is_draft(path)) {
      PublishedFile& file = files.emplace_back();
      file.path = path;
      file.pid = pid;
      fill(file, probe);
    }
  }
  std::ranges::stable_sort(files, {}, &PublishedFile::pid);
  return files;
}

Watch::Watch(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (folder_ < 0) folder_ = open_folder_of(path);
    struct flock lock = watch_lock_for(path, F_RDLCK);
    fcntl(folder_, F_OFD_SETLK, &lock);
  }
}

Watch::~Watch() {
  if (folder_ >= 0) close(folder_);
}

}  // namespace warmpool
