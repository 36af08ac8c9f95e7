#include "pool/backing/backings.hpp"

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "memory/choice.hpp"

namespace warmpool {

std::unique_ptr<BackingStore> make_device_backing(BackingSite& site) {
  const Settings& settings = site.parts.settings;
  const BackingChoice choice = choose_backing(settings, site.parts.context, site.transport);
  site.reason = choice.reason;
  std::unique_ptr<BackingStore> backing;
  if (choice.backing == Backing::mapped) backing = make_mapped_backing(site);
  if (!backing) backing = settings.check ? make_checked_backing(site) : make_whole_backing(site);
  log::write(LogLevel::info,
             formatted("using the {} backing, because {}", backing->traits.name, site.reason));
  return backing;
}

std::unique_ptr<BackingStore> make_region_backing(BackingSite& site) {
  site.reason = "it is a region's";
  if (auto backing = make_mapped_backing(site)) return backing;
  fail(Code::not_supported, "cannot give a region pages of its own: " + site.reason);
}

}  // namespace warmpool
