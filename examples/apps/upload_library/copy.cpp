#include "copy.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <system_error>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

constexpr std::uint64_t sync_after = 32 * mebibyte;
constexpr std::uint64_t most_unsynced = 256 * mebibyte;
constexpr int most_repairs = 3;  // How often in one run a spoiled partial file is copied again.

void rename_to(const std::string& from, const std::string& to, bool overwrite) {
#ifdef RENAME_NOREPLACE
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return;
#endif
  // Not every file system can check for an existing file and rename in one step.
  if (!overwrite && fs::exists(fs::symlink_status(to))) throw_in_the_way(to);
  if (std::rename(from.c_str(), to.c_str()) != 0) throw_errno("give the copy the name", to);
}

}  // namespace

void throw_in_the_way(const std::string& path) {
  throw Failure{Cause::name_taken, "a different file " + path + " exists"};
}

void keep_time(const Transfer& transfer, const File& file) {
  if (!transfer.job.options.keep_time || file.set_modified(transfer.source.modified())) return;
  transfer.notify("its modification time cannot be kept: " +
                  std::generic_category().message(errno));
}

Copy::Copy(Transfer transfer, Syncer& syncer, const std::string& final_path,
           const std::string& partial_path, bool is_resumable, std::optional<Checkpoint> checkpoint)
    : transfer_(transfer), syncer_(syncer), final_(final_path) {
  const Source& source = transfer.source;
  if (checkpoint && checkpoint->source_version != source.version()) {
    // The partial file has the old version's permissions, and others may have opened it under
    // those. So it is reused only if the permissions are still the same.
    is_unproved_ = source.has_size_of(checkpoint->source_version) &&
                   checkpoint->permissions == source.permissions();
    if (!is_unproved_) {
      transfer.announce_change();
      checkpoint.reset();
    }
  }
  const auto open = checkpoint ? File::locked : File::locked_anew;
  partial_ = std::make_shared<File>(open(partial_path, source.permissions() | 0600U));
  const struct stat& status = partial_->locked_as();
  device_ = status.st_dev;
  unchecked_end_ = static_cast<std::uint64_t>(status.st_size);
  if (!is_resumable) return;

  recorder_ = std::make_shared<Recorder>();
  recorder_->journal = &transfer.journal;
  if (checkpoint && checkpoint->offset <= unchecked_end_ && unchecked_end_ <= size()) {
    if (!is_unproved_) offset_ = synced_ = checkpoint->offset;
    return;
  }
  if (checkpoint) transfer_.notify("the partial file is missing or damaged; starting anew");
  start_anew();
}

// The destructor does not wait for a running sync, which may take long. That sync keeps the file
// open, so the lock has to be released explicitly.
Copy::~Copy() {
  stop_recording();
  if (is_published_) return;
  if (!recorder_ && partial_->has_its_name()) unlink(partial_->path().c_str());
  partial_->unlock();
}

void Copy::stop_recording() {
  if (!recorder_) return;
  const std::lock_guard lock{recorder_->mutex};
  recorder_->journal = nullptr;
}

Checkpoint Copy::checkpoint_at(std::uint64_t offset) const {
  Checkpoint checkpoint{transfer_.source.version(), offset};
  checkpoint.permissions = transfer_.source.permissions();
  return checkpoint;
}

void Copy::start_anew() {
  if (unchecked_end_ > 0) partial_->truncate(0);
  offset_ = unchecked_end_ = 0;
  transfer_.journal.save(checkpoint_at(0));
}

Advance Copy::advance(std::uint64_t allowance) {
  using namespace std::chrono_literals;
  if (offset_ < unchecked_end_) return check_next_piece();
  if (!resumed_from_) {
    if (recorder_) check_room();
    transfer_.announce_resume(resumed_from_.emplace(offset_));
  }
  if (sync_ && sync_->ready()) collect_sync();
  if (offset_ == size()) return conclude();

  const bool must_wait = offset_ - synced_ >= most_unsynced;
  const bool sync_is_due =
      recorder_ && (offset_ - synced_ >= sync_after || Clock::now() - last_sync_ >= 1s);
  if (!sync_ && (must_wait || sync_is_due)) start_sync();
  if (must_wait) return {offset_, 0, false, sync_};

  const std::uint64_t piece = std::min({allowance, size() - offset_, largest_piece});
  transfer_.source.copy(offset_, *partial_, piece);
  offset_ += piece;
  // A file of one piece is compared at once, while it is in the processor's cache.
  Advance advance = piece == size() ? conclude() : Advance{offset_};
  advance.sent = piece;
  return advance;
}

Advance Copy::check_next_piece() {
  if (transfer_.source.pass_if_same(*partial_, offset_, unchecked_end_)) return {offset_};
  if (is_unproved_) {
    transfer_.announce_change();
    start_anew();
  }
  partial_->truncate(unchecked_end_ = offset_);  // Or old bytes would show through a hole.
  return {offset_};
}

// Spares a copy that could only fill the disk and fail.
void Copy::check_room() const {
  const std::optional<std::uint64_t> room = partial_->free_room();
  if (!room || size() - offset_ <= *room) return;
  const std::uint64_t needed = transfer_.source.data_from(offset_);
  if (needed <= *room) return;
  throw Failure{Cause::no_room, "No space left at the destination: it needs " +
                                    format_size(static_cast<double>(needed)) + ", and " +
                                    format_size(static_cast<double>(*room)) + " are free"};
}

void Copy::remove() {
  stop_recording();
  if (partial_->has_its_name()) unlink(partial_->path().c_str());
  partial_->truncate(0);  // A running sync keeps the file open, and would keep its room too.
  transfer_.journal.clear();
}

void Copy::start_sync() {
  last_sync_ = Clock::now();
  syncing_ = offset_;
  std::function<void()> record;
  if (recorder_) {
    record = [recorder = recorder_, checkpoint = checkpoint_at(offset_)] {
      const std::lock_guard lock{recorder->mutex};
      if (recorder->journal) recorder->journal->save(checkpoint);
    };
  }
  sync_ = syncer_.sync(partial_, device_, std::move(record));
}

void Copy::collect_sync() {
  if (const std::exception_ptr error = std::exchange(sync_, std::nullopt)->error()) {
    // After a failed sync the cache may hold bytes that the disk never got.
    offset_ = unchecked_end_ = synced_;
    verified_ = 0;
    verified_as_.reset();
    partial_->truncate(synced_);
    std::rethrow_exception(error);
  }
  synced_ = syncing_;
  has_synced_ = true;
}

// Runs once every byte is copied. The partial file is compared with the source while its last bytes
// are being synced. It then gets its final name, unless something has written to it meanwhile.
Advance Copy::conclude() {
  if (!verified_as_) {
    keep_time(transfer_, *partial_);
    verified_as_ = partial_->status().st_mtim;
  }
  if (!sync_ && (synced_ < size() || !has_synced_)) start_sync();
  if (verified_ < size() && !transfer_.source.pass_if_same(*partial_, verified_, size()))
    return repair();
  if (verified_ < size()) return {offset_};
  if (sync_) return {offset_, 0, false, sync_};
  const struct stat now = partial_->status();
  const bool is_untouched =
      now.st_mtim == *verified_as_ && static_cast<std::uint64_t>(now.st_size) == size();
  return is_untouched ? publish() : repair();
}

// Keeps the part of the partial file that has matched, and goes back to copying. The whole file is
// compared again afterwards.
Advance Copy::repair() {
  if (sync_) return {offset_, 0, false, sync_};  // A later step finds the difference again.
  const std::uint64_t kept = std::min(std::exchange(verified_, 0), partial_->size());
  partial_->truncate(offset_ = synced_ = unchecked_end_ = kept);
  has_synced_ = false;
  verified_as_.reset();
  if (++repairs_ > most_repairs) {
    throw std::runtime_error{"another program keeps changing it or its partial file " +
                             partial_->path()};
  }
  transfer_.notify("the partial file does not match; going back to " +
                   format_size(static_cast<double>(kept)));
  return {offset_};
}

Advance Copy::publish() {
  transfer_.source.check_unchanged();
  if (!partial_->has_its_name()) {
    throw std::runtime_error{"the partial file " + partial_->path() +
                             " was removed or replaced during the upload; run again"};
  }
  rename_to(partial_->path(), final_, transfer_.job.options.overwrite);
  is_published_ = true;
  return {offset_, 0, true};
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
