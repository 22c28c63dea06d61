// The functions of <activo/upload.hpp>.
#include <cstdlib>
#include <utility>

#include "upload.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload {

Uploader::Uploader(Scheduler& scheduler, const Settings& settings)
    : scheduler_(&scheduler), services_(std::make_shared<detail::Services>(settings)) {}

Task<Receipt> Uploader::start(const std::filesystem::path& file, std::string destination,
                              Options options) const {
  const Priority priority = options.priority;
  detail::Job job{file, std::move(destination), std::move(options)};
  return activo::start(*scheduler_, with(priority),
                       std::make_unique<detail::Upload>(services_, std::move(job)));
}

bool Uploader::discard(const std::filesystem::path& file, std::string destination,
                       Options options) const {
  detail::Job job{file, std::move(destination), std::move(options)};
  const auto place = services_->destination_of(job);
  const auto journal = services_->journal_of(job, *place);
  journal->claim();
  auto checkpoint = journal->load([](const std::string&) {});
  if (journal->has_loaded_record()) checkpoint.reset();
  const bool has_arrived = checkpoint && checkpoint->has_arrived;
  if (!has_arrived) place->discard(checkpoint.value_or(detail::Checkpoint{}));
  journal->clear();
  return checkpoint && !has_arrived;
}

void Uploader::forget_finished() const { services_->states.forget_finished(); }

std::uint64_t Uploader::bytes_sent() const { return services_->pace.total(); }

std::filesystem::path default_state_dir() {
  // NOLINTBEGIN(concurrency-mt-unsafe): it is safe unless another thread sets a variable.
  const char* const state = std::getenv("XDG_STATE_HOME");
  const char* const home = std::getenv("HOME");
  // NOLINTEND(concurrency-mt-unsafe)
  if (state && *state == '/') return std::filesystem::path{state} / "activo-upload";
  if (home && *home) return std::filesystem::path{home} / ".local/state/activo-upload";
  throw std::runtime_error{"a state folder is needed, since HOME and XDG_STATE_HOME are not set"};
}

void check_file(const std::filesystem::path& file) { const detail::Source readable{file}; }

void check_destination(const std::string& destination) {
  if (detail::is_address(destination)) {
    const detail::TusEndpoint valid{destination};
  } else {
    detail::check_folder(destination);
  }
}

void check_options(const Options& options) {
  detail::check_values(options);
  if (options.headers) detail::check_headers(options.headers());
}

}  // namespace upload
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
