#include "pool/diagnosis/remedies.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/text.hpp"
#include "heap/size_class.hpp"
#include "pool/diagnosis/words.hpp"
#include "pool/kinds.hpp"

namespace warmpool::diagnosis {
namespace {

const char* limit_variable_of(const Situation& situation) {
  const MemoryKind kind = situation.conditions.limit_is_quota ? MemoryKind::device : situation.kind;
  return kKinds.at(static_cast<std::size_t>(kind)).words.limit_variable;
}

bool is_raised_by_call(const Conditions& conditions) {
  return conditions.limit_set_by_call && !conditions.limit_is_quota;
}

// Collects the remedies that apply. Each `add` does nothing if its remedy would not help.
class Remedies {
 public:
  explicit Remedies(const Situation& situation)
      : situation_(situation), conditions_(situation.conditions) {}

  std::vector<Remedy> take() && { return std::move(remedies_); }

  void add_for_leak() {
    const std::vector<const Holder*> sites = growing_holders(situation_, true);
    if (sites.empty()) {
      add_stacks("to see which line allocates it, run again with stacks");
    } else {
      add("free the blocks of " + holder_text(*sites.front()) + " once they have been used");
    }
    if (situation_.framework == "torch") {
      add("a tensor that is kept from step to step keeps its whole autograd graph; keep "
          "`loss.item()` or `tensor.detach()` instead");
    } else if (!situation_.framework.empty()) {
      add("look for a list, a dictionary or a cache that keeps the arrays");
    }
    if (!situation_.failed || wanted_bytes(situation_) > obtainable_bytes(situation_)) return;
    const std::size_t first = remedies_.size();
    add_for_limit(wanted_bytes(situation_));
    for (Remedy& remedy : std::span(remedies_).subspan(first))
      remedy.text.insert(0, "if that growth is meant to end, as when a model loads, ");
  }

  // `wanted` is what the pool should be able to reserve.
  void add_for_limit(std::uint64_t wanted) {
    const std::uint64_t beside = conditions_.beside_bytes;
    const std::uint64_t obtainable = obtainable_bytes(situation_);
    if (conditions_.limit_bytes && wanted + beside > *conditions_.limit_bytes) {
      std::string text = is_raised_by_call(conditions_)
                             ? "raise the limit that the program sets"
                             : formatted("raise {}", limit_variable_of(situation_));
      if (situation_.asked_bytes != 0)
        text += " to at least " + to_text_rounded_up(wanted + beside);
      // What the job needs after the failure is not known, so the line gives it all that there is.
      // The host also has to run the system, and so the line takes less of that.
      std::uint64_t advised = 2 * wanted;
      if (conditions_.outside_bytes && wanted <= obtainable) {
        text += formatted("; {} has room for {}", place(), to_text(obtainable + beside));
        advised = traits().home == Home::device ? obtainable : std::min(advised, obtainable);
      } else if (situation_.total_bytes != 0) {
        advised = std::min(advised, left_of(situation_.total_bytes, beside));
      }
      add(std::move(text), line_for_limit(situation_, advised + beside));
    }
    if (conditions_.headroom_bytes != 0 && wanted + conditions_.headroom_bytes > obtainable) {
      add("lower WARMPOOL_HEADROOM from " + to_text(conditions_.headroom_bytes),
          "WARMPOOL_HEADROOM=0");
    }
  }

  void add_for_outside() {
    const std::uint64_t outside = conditions_.outside_bytes.value_or(0);
    if (conditions_.other_pools_bytes > outside / 2) {
      add(
          formatted("use one pool, or free blocks of the process's other pools and trim them: they "
                    "hold {}",
                    to_text(conditions_.other_pools_bytes)));
    } else {
      add(formatted(
          "see with {} and `warmpool top` who else uses {}, and make room: this "
          "allocation lacks {}, "
          "and later ones may need more",
          traits().home == Home::host ? "top" : "nvidia-smi", place(),
          to_text_rounded_up(left_of(wanted_bytes(situation_), obtainable_bytes(situation_)))));
    }
    add_for_limit(wanted_bytes(situation_));
  }

  void add_for_scattered() {
    // With this much the request needs none of the scattered memory, so this remedy is the surest.
    const std::uint64_t beside_the_rest =
        situation_.reserved_bytes + situation_.asked_bytes + conditions_.page_bytes;
    if (beside_the_rest <= obtainable_bytes(situation_)) add_for_limit(beside_the_rest);
    if (conditions_.page_bytes > kTract) {
      add(formatted("use pages smaller than {}, since one live block holds a whole page",
                    to_text(conditions_.page_bytes)),
          "WARMPOOL_PAGE_SIZE=2MiB");
    } else if (situation_.backing == "slabs") {
      add("warm up the largest pinned blocks first, since a block must fit in one slab");
    } else {
      add("allocate the blocks that stay before those that come and go, so that they lie together");
    }
  }

  void add_for_too_large() {
    add(situation_.framework == "torch"
            ? "use a smaller batch, `torch.no_grad()` where nothing is trained, or activation "
              "checkpointing"
            : "ask for less, or free blocks sooner");
    const bool is_named = std::ranges::any_of(situation_.holders, [&](const Holder& holder) {
      const Label& label = holder.label;
      return holder.live_bytes > situation_.live_bytes / 4 &&
             (!label.stack.empty() || label.tag != framework_of(label.tag));
    });
    if (!is_named && !conditions_.has_stacks && situation_.live_bytes > situation_.asked_bytes)
      add_stacks("to see which lines hold the memory, run again with stacks");
  }

  void add_for_graphs() {
    const std::uint64_t lacking = left_of(wanted_bytes(situation_), ceiling_bytes(situation_));
    if (situation_.graphs == 0 || situation_.graph_bytes == 0 || situation_.graph_bytes < lacking)
      return;
    add("destroy the graphs that are no longer launched: graphs hold " +
        to_text(situation_.graph_bytes));
  }

  void add(std::string text, std::string line = {}) {
    remedies_.push_back({std::move(text), std::move(line)});
  }

 private:
  void add_stacks(const char* text) {
    add(text, conditions_.has_stacks ? "WARMPOOL_STACKS=all" : "WARMPOOL_STACKS=on");
  }

  [[nodiscard]] const KindTraits& traits() const {
    return kKinds.at(static_cast<std::size_t>(situation_.kind));
  }
  [[nodiscard]] std::string_view place() const { return place_text(situation_.kind); }

  const Situation& situation_;
  const Conditions& conditions_;
  std::vector<Remedy> remedies_;
};

}  // namespace

std::vector<Remedy> remedies_for(const Situation& situation, Cause cause) {
  Remedies remedies(situation);
  switch (cause) {
    case Cause::none:
      return {};
    case Cause::leak:
      remedies.add_for_leak();
      return std::move(remedies).take();
    case Cause::driver:
      remedies.add(
          "try again, since another process may have held the memory for a moment; if "
          "it goes on, check `ulimit -a` and run `warmpool doctor`");
      return std::move(remedies).take();
    case Cause::unknown:
      remedies.add("record the run on the pool, and open that trace",
                   situation.framework.empty()
                       ? "WARMPOOL_RECORD=app.trace"
                       : "warmpool run --python --record app.trace -- python app.py");
      return std::move(remedies).take();
    case Cause::limit:
      remedies.add_for_limit(wanted_bytes(situation));
      break;
    case Cause::outside:
      remedies.add_for_outside();
      break;
    case Cause::scattered:
      remedies.add_for_scattered();
      break;
    case Cause::too_large:
      remedies.add_for_too_large();
      break;
  }
  remedies.add_for_graphs();
  return std::move(remedies).take();
}

std::string to_line(const Remedy& remedy) {
  return remedy.line.empty() ? remedy.text : remedy.text + ": " + remedy.line;
}

std::string line_for_limit(const Situation& situation, std::uint64_t bytes) {
  const std::uint64_t mebibytes = bytes / kMiB + (bytes % kMiB != 0 ? 1 : 0);
  if (!is_raised_by_call(situation.conditions))
    return formatted("{}={}MiB", limit_variable_of(situation), mebibytes);
  const bool on_device = situation.kind == MemoryKind::device;
  if (situation.framework.empty()) {
    return formatted("pool.set_{}limit({}ull << 20);",
                     on_device ? "" : formatted("{}_", name_of(situation.kind)), mebibytes);
  }
  if (situation.framework != "torch" || !on_device || situation.total_bytes == 0) return {};
  const double share = static_cast<double>(bytes) / static_cast<double>(situation.total_bytes);
  return formatted("torch.cuda.set_per_process_memory_fraction({:.2f}, {})",
                   std::min(std::ceil(share * 100) / 100, 1.0), situation.device);
}

}  // namespace warmpool::diagnosis
