// What the uploads of one Uploader share. Any thread may use it.
#pragma once

#include <memory>

#include "checks.hpp"
#include "folder.hpp"
#include "outages.hpp"
#include "precedence.hpp"
#include "tus_server.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

struct Services {
  explicit Services(const Settings& settings) : states(settings), pace(settings.limit_rate) {}

  // Throws if the job's options or its destination are not valid.
  std::unique_ptr<Destination> destination_of(const Job& job) {
    check_values(job.options);
    if (is_address(job.destination)) return std::make_unique<TusServer>(job, connections);
    return std::make_unique<Folder>(job, syncer, pace);
  }

  std::unique_ptr<Journal> journal_of(Job& job, const Destination& destination) {
    if (job.options.save_state) return std::make_unique<CallbackJournal>(job.options);
    return std::make_unique<FileJournal>(states, destination.key());
  }

  StateFolder states;
  Pace pace;
  Precedence precedence;
  Outages outages;
  Connections connections;
  Syncer syncer;
  Background flusher;  // For Source::flush().
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
