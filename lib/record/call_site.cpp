#include "record/call_site.hpp"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <utility>

namespace warmpool {
namespace {

using Words = std::initializer_list<std::string_view>;
constexpr std::size_t kNowhere = std::string_view::npos;

bool begins_with_any(std::string_view text, Words starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

bool has_any(std::string_view text, Words parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != kNowhere; });
}

std::string_view last_name_in(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Returns where the bracket opens that the text's last character closes.
std::size_t last_bracket(std::string_view text) {
  std::size_t depth = 0;
  for (std::size_t at = text.size(); at-- > 0;) {
    if (text[at] == ')') ++depth;
    if (text[at] == '(' && --depth == 0) return at;
  }
  return kNowhere;
}

bool read_place(std::string_view place, FrameParts& parts) {
  constexpr std::string_view kBuild = ", build ";
  if (const std::size_t plus = place.rfind("+0x"); plus != kNowhere) {
    const std::string_view rest = place.substr(plus + 1);
    const std::size_t end = std::min(rest.find_first_not_of("0123456789abcdef", 2), rest.size());
    if (end == rest.size() || rest.substr(end).starts_with(kBuild)) {
      parts.path = place.substr(0, plus);
      parts.offset = rest.substr(0, end);
      parts.build = rest.substr(std::min(end + kBuild.size(), rest.size()));
      return true;
    }
  }
  const std::size_t colon = place.find_last_not_of("0123456789");
  if (colon == kNowhere || place[colon] != ':' || colon + 1 == place.size()) return false;
  parts.path = place.substr(0, colon);
  parts.line = place.substr(colon + 1);
  return true;
}

// Returns the length of the name at the start of `text` if it has brackets or spaces of its own.
std::size_t special_name_length(std::string_view text) {
  for (const std::string_view name : {"operator()", "operator new", "operator delete"}) {
    if (text.starts_with(name)) return name.size();
  }
  if (!text.starts_with("operator")) return 0;
  const std::size_t end = std::min(text.find_first_not_of("<>=-", 8), text.size());
  return end > 8 ? end : 0;
}

bool is_python(const FrameParts& frame) {
  return frame.path.ends_with(".py") || frame.path.starts_with('<') || frame.function == "<module>";
}

Author author_of_python(std::string_view path) {
  const std::size_t installed = path.rfind("-packages/");
  if (installed != kNowhere) {
    return begins_with_any(path.substr(installed + 10),
                           {"torch/", "cupy/", "cupyx/", "numba/", "numba_cuda/", "numpy/", "rmm/",
                            "triton/", "warmpool/", "IPython/", "ipykernel", "tornado/",
                            "traitlets/", "_pytest/", "pluggy/"})
               ? Author::framework
               : Author::helper;
  }
  // A script in bin/ is the launcher that pip writes for an installed program.
  const bool is_launcher = has_any(path, {"/bin/"}) && !path.ends_with(".py");
  return is_launcher || path.starts_with("<frozen ") ||
                 has_any(path, {"/lib/python3", "/lib64/python3", "/torchinductor_"})
             ? Author::framework
             : Author::user;
}

// Matches "cudaMalloc" and "cuMemAlloc", but not "cube".
bool is_cuda_call(std::string_view name) {
  return std::ranges::any_of(Words{"cu", "cuda", "cublas", "cudnn", "cufft"}, [&](auto start) {
    return name.starts_with(start) && name.size() > start.size() &&
           std::isupper(static_cast<unsigned char>(name[start.size()])) != 0;
  });
}

Author author_of_native(const FrameParts& frame) {
  const std::string name = short_function(frame.function);
  const bool in_framework_module =
      !frame.offset.empty() &&
      begins_with_any(last_name_in(frame.path),
                      {"libc.so",   "libc-",    "libc10",      "libc++",      "libcublas",
                       "libcuda",   "libcudnn", "libcufft",    "libcusolver", "libcusparse",
                       "libgomp",   "libnccl",  "libpthread",  "libpython",   "librmm",
                       "libstdc++", "libtorch", "libwarmpool", "ld-linux",    "python3"});
  if (in_framework_module || is_cuda_call(name) || name == "_start" ||
      begins_with_any(frame.path, {"/usr/include/", "/usr/local/cuda", "/usr/lib/gcc/"}) ||
      has_any(frame.path, {"/include/warmpool/", "/include/c++/"}) ||
      begins_with_any(name, {"std::", "__", "operator new", "warmpool::", "thrust::", "cub::",
                             "cuda::", "rmm::", "c10::", "at::", "torch::", "libcudart_"})) {
    return Author::framework;
  }
  // The last part of the name, so that the members of a class called Allocations do not count.
  const std::string_view last = std::string_view(name).substr(name.rfind(':') + 1);
  return name.empty() || last.ends_with("alloc") || last.ends_with("Alloc") || last == "allocate"
             ? Author::helper
             : Author::user;
}

}  // namespace

FrameParts parts_of_frame(std::string_view frame) {
  FrameParts parts;
  if (frame.ends_with(')')) {
    // A file's name may have a bracket that nothing matches.
    std::size_t open = last_bracket(frame);
    if (open == kNowhere || open == 0 || frame[open - 1] != ' ') open = frame.find(" (") + 1;
    if (open != 0 && read_place(frame.substr(open + 1, frame.size() - open - 2), parts)) {
      parts.function = frame.substr(0, open - 1);
      return parts;
    }
  }
  if (!read_place(frame, parts)) parts.function = frame;
  return parts;
}

std::string short_function(std::string_view function) {
  // Python's "<module>" and "<lambda>" have no arguments to leave out.
  if (function.starts_with('<') || function.find_first_of("(<") == kNowhere) {
    return std::string(function);
  }
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string name;
  std::size_t depth = 0;
  for (std::string_view rest = function; !rest.empty();) {
    std::size_t step = 1;
    if (rest.starts_with(kAnonymous)) {
      step = kAnonymous.size();
    } else if (const std::size_t length = special_name_length(rest)) {
      if (depth == 0) name += rest.substr(0, length);
      step = length;
    } else if (rest[0] == '<' || rest[0] == '(' || rest[0] == '[') {
      ++depth;
    } else if (rest[0] == '>' || rest[0] == ')' || rest[0] == ']') {
      depth -= depth != 0 ? 1 : 0;
    } else if (depth == 0 && rest.starts_with(" const")) {
      step = rest.size() == 6 || has_any("*&: ", {rest.substr(6, 1)}) ? 6 : 1;
      if (step == 1) name.clear();
    } else if (depth == 0 && rest[0] == ' ') {
      // What came before was the return type, unless only a qualifier or a note follows.
      if (rest.size() > 1 && !has_any("[&<", {rest.substr(1, 1)})) name.clear();
    } else if (depth == 0 && rest[0] != '&') {
      name += rest[0];
    }
    rest.remove_prefix(step);
  }
  if (name.ends_with("}::operator()")) name.resize(name.size() - 12);
  return name.empty() ? std::string(function) : name;
}

std::string short_frame(std::string_view frame) {
  const FrameParts parts = parts_of_frame(frame);
  if (parts.line.empty() && parts.offset.empty()) return short_function(frame);
  std::string place(last_name_in(parts.path));
  place.append(parts.line.empty() ? "+" : ":").append(parts.line).append(parts.offset);
  return parts.function.empty() ? place : short_function(parts.function) + " (" + place + ")";
}

Author author_of(std::string_view frame) {
  const FrameParts parts = parts_of_frame(frame);
  return is_python(parts) ? author_of_python(parts.path) : author_of_native(parts);
}

std::size_t own_frame(std::span<const std::string> stack) {
  std::size_t best = 0;
  std::pair best_rank(true, Author::framework);
  for (std::size_t index = 0; index < stack.size(); ++index) {
    const std::pair rank(!is_python(parts_of_frame(stack[index])), author_of(stack[index]));
    if (rank >= best_rank) continue;
    best = index;
    best_rank = rank;
  }
  return best;
}

std::string call_site(std::span<const std::string> stack) {
  return stack.empty() ? "" : short_frame(stack[own_frame(stack)]);
}

bool is_frameworks_tag(std::string_view tag) {
  return tag == "torch" || tag == "cupy" || tag == "numba" || tag == "numpy" || tag == "rmm";
}

std::string holder_name(const Label& label) {
  const bool is_users = !label.tag.empty() && !is_frameworks_tag(label.tag);
  return is_users || label.stack.empty() ? label.tag : call_site(label.stack);
}

}  // namespace warmpool
