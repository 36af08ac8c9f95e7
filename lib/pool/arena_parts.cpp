#include "pool/arena_parts.hpp"

namespace warmpool {
namespace {

LeaseRules lease_rules_for(const KindTraits& kind, const Settings& settings) {
  LeaseRules rules = kind.leases;
  // The background thread cannot fence, so it can never release what a stream leaves unfenced.
  if (settings.idle_release) rules.largest = std::min(rules.largest, 32 * kMiB);
  rules.compact = settings.compact;
  return rules;
}

}  // namespace

ArenaParts::ArenaParts(const driver::Context& its_context, const KindTraits& its_kind,
                       Settings its_settings, std::shared_ptr<Account> account, Quota* quota)
    : context(its_context),
      kind(its_kind),
      settings(std::move(its_settings)),
      most_unfenced(std::min(bytes_of(settings.unfenced_budget), kind.most_unfenced)),
      footprint(context, {.home = kind.home,
                          .account = std::move(account),
                          .shares_account = shares_limit(kind),
                          .limit = bytes_of(settings.limit),
                          .headroom = bytes_of(settings.headroom),
                          .quota = quota}),
      events(context),
      budget(lease_rules_for(kind, settings), most_unfenced) {}

}  // namespace warmpool
