#include "share/client.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "driver/driver.hpp"
#include "share/socket.hpp"

namespace warmpool::share {
namespace {

// `why` completes "its exporter ...".
[[noreturn]] void refused(const Ticket& ticket, Code code, const std::string& why) {
  fail(code,
       formatted("cannot import the block: its exporter, process {}, {}", ticket.process, why));
}

[[noreturn]] void unreachable(const Ticket& ticket, int error) {
  switch (error) {
    case ECONNREFUSED:
    case ECONNRESET:
    case EPIPE:
      refused(ticket, Code::invalid_value,
              "has ended or has destroyed its pool\n"
              "  if it has not, run both processes on one machine, in one network namespace");
    case EAGAIN:
      refused(ticket, Code::operating_system,
              "does not answer\n  it may be stopped, be out of file descriptors, or have ended and "
              "left a forked child");
    case EMFILE:
      fail(Code::operating_system,
           "cannot import the block: this process is out of file descriptors\n  raise `ulimit -n`");
    default:
      refused(ticket, Code::operating_system,
              "cannot be reached: " + std::generic_category().message(error));
  }
}

void require_granted(const Ticket& ticket, const Reply& reply) {
  switch (reply.verdict) {
    case Verdict::granted:
      return;
    case Verdict::freed:
      refused(ticket, Code::invalid_value,
              "has freed it\n  keep a block until its importers have closed it");
    case Verdict::reset:
      refused(ticket, Code::invalid_value, "has reset its device, which freed the block");
    case Verdict::exiting:
      unreachable(ticket, ECONNRESET);
    default:
      refused(ticket, Code::operating_system,
              "could not pass on its pages: " +
                  driver::describe(static_cast<CUresult>(std::min(reply.detail, 999U))) +
                  "\n  check `ulimit -n` there, or set backing=whole");
  }
}

bool is_consistent(const Grant& grant, std::size_t first_page) {
  const Layout& layout = grant.layout;
  return layout.offset <= layout.allocation_bytes &&
         layout.block_bytes <= layout.allocation_bytes - layout.offset &&
         first_page <= layout.pages && grant.pages.size() <= layout.pages - first_page &&
         (first_page == layout.pages || (!grant.pages.empty() && grant.page_bytes != 0));
}

}  // namespace

Grant ask_exporter(const Ticket& ticket, std::size_t first_page,
                   std::chrono::milliseconds patience) {
  const Descriptor socket = connect_to(ticket.socket, patience);
  if (!socket) unreachable(ticket, errno);
  // Checked on this side too: anyone can take the name of an exporter that has ended.
  const std::optional<pid_t> exporter = same_user_peer(socket);
  if (!exporter) {
    refused(ticket, Code::operating_system, "runs as another user\n  run both as the same one");
  }
  const Request request{ticket.block, first_page};
  Reply reply;
  Grant grant;
  if (!send(socket, std::as_bytes(std::span(&request, 1))) || !await_message(socket, patience) ||
      !receive(socket, std::as_writable_bytes(std::span(&reply, 1)), &grant.pages)) {
    unreachable(ticket, errno);
  }
  require_granted(ticket, reply);
  grant.layout = reply.layout;
  grant.page_bytes = reply.detail != 0 || reply.layout.pages == 0
                         ? reply.detail * kKiB
                         : reply.layout.allocation_bytes / reply.layout.pages;
  grant.from_this_process = *exporter == getpid();
  if (!is_consistent(grant, first_page)) unreachable(ticket, EBADMSG);
  return grant;
}

}  // namespace warmpool::share
