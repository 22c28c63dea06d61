// The bytes go to a hidden partial file, which is synced and then renamed. A helper thread syncs
// it along the way, and records how far that got. What lies beyond that mark survives a kill but
// perhaps not a power cut, so a resumed upload compares it with the source and keeps what matches.
// Other programs can write to the partial file unseen, so all of it is compared before the rename.
#include "folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string>

#include "background.hpp"

namespace upload {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t mebibyte = std::uint64_t{1024} * 1024;

constexpr std::uint64_t sync_after = 32 * mebibyte;
constexpr std::uint64_t most_unsynced = 256 * mebibyte;
constexpr int most_repairs = 3;  // Times in one run that the partial file may turn out spoiled.

[[noreturn]] void throw_in_the_way(const fs::path& path) {
  throw std::runtime_error{"a different file " + path.string() +
                           " exists; use --overwrite to replace it"};
}

void rename_unless_taken(const fs::path& from, const fs::path& to) {
#ifdef RENAME_NOREPLACE
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return;
#endif
  // Not every file system can do both in one step.
  if (fs::exists(fs::symlink_status(to))) throw_in_the_way(to);
  fs::rename(from, to);
}

// What both folder targets do: walk through the source in pieces, comparing where they can.
class Walk : public Target {
 public:
  std::string location() const final { return final_.string(); }

 protected:
  Walk(Transfer transfer, fs::path final_path, fs::path partial_path)
      : transfer_(transfer),
        final_(std::move(final_path)),
        partial_path_(std::move(partial_path)) {}

  std::uint64_t size() const { return transfer_.source.size(); }

  // Moves `position` on if `file` has the source's piece there, which ends by `end`.
  bool pass_if_same(const File& file, std::uint64_t& position, std::uint64_t end) {
    ours_.resize(std::min(end - position, largest_piece));
    theirs_.resize(ours_.size());
    transfer_.source.read(position, ours_.data(), ours_.size());
    theirs_.resize(file.read(position, theirs_.data(), theirs_.size()));
    if (theirs_ != ours_) return false;
    position += ours_.size();
    return true;
  }

  Transfer transfer_;
  fs::path final_;
  fs::path partial_path_;
  std::uint64_t offset_ = 0;

 private:
  std::string ours_;
  std::string theirs_;
};

// The name is taken. That is fine if the bytes are the same, as after a kill at the very end.
class Comparison final : public Walk {
 public:
  Comparison(Transfer transfer, const fs::path& final_path, const fs::path& partial_path)
      : Walk(transfer, final_path, partial_path), existing_(final_, O_RDONLY) {}

  Advance advance(std::uint64_t /*allowance*/) override {
    if (!pass_if_same(existing_, offset_, size())) throw_in_the_way(final_);
    if (offset_ < size()) return {offset_};
    transfer_.notify("the same file is already there");
    fs::remove(partial_path_);
    transfer_.journal.clear();
    return {offset_, 0, true};
  }

  std::uint64_t resumed_from() const override { return size(); }

 private:
  File existing_;
};

class Copy final : public Walk {
 public:
  Copy(Transfer transfer, const fs::path& final_path, const fs::path& partial_path, bool overwrite,
       const std::optional<Checkpoint>& checkpoint)
      : Walk(transfer, final_path, partial_path),
        overwrite_(overwrite),
        partial_(File::locked(partial_path_, transfer.source.permissions() | 0600U)),
        unchecked_end_(partial_.size()) {
    if (checkpoint && checkpoint->offset <= unchecked_end_ && unchecked_end_ <= size()) {
      offset_ = synced_ = checkpoint->offset;
      return;
    }
    if (checkpoint) transfer_.notify("the partial file is missing or damaged; starting anew");
    partial_.truncate(unchecked_end_ = 0);
    transfer_.journal.save({transfer_.source.version()});
  }

  Advance advance(std::uint64_t allowance) override {
    if (published_) return finish();
    if (offset_ < unchecked_end_) {
      if (!pass_if_same(partial_, offset_, unchecked_end_)) unchecked_end_ = offset_;
      return {offset_};
    }
    if (!resumed_from_) transfer_.announce_resume(resumed_from_.emplace(offset_));
    if (sync_ && sync_->ready()) collect_sync();
    if (offset_ == size()) return conclude();

    const bool must_wait = offset_ - synced_ >= most_unsynced;
    const bool sync_is_due =
        offset_ - synced_ >= sync_after || activo::Clock::now() - last_sync_ >= 1s;
    if (!sync_ && (must_wait || sync_is_due)) start_sync();
    if (must_wait) return {offset_, 0, false, sync_};

    const std::uint64_t piece = std::min({allowance, size() - offset_, largest_piece});
    transfer_.source.copy(offset_, partial_, piece);
    offset_ += piece;
    return {offset_, piece};
  }

  // The journal may be gone once the upload has ended.
  void interrupt() noexcept override {
    if (sync_) sync_->wait();
  }

  std::uint64_t resumed_from() const override { return resumed_from_.value_or(0); }

 private:
  void start_sync() {
    last_sync_ = activo::Clock::now();
    syncing_ = offset_;
    sync_ = background_.run([this, offset = offset_] {
      partial_.sync();
      transfer_.journal.save({transfer_.source.version(), offset});
    });
  }

  void collect_sync() {
    if (const std::exception_ptr error = std::exchange(sync_, std::nullopt)->error()) {
      // After a failed sync the cache may hold bytes that the disk never got.
      offset_ = unchecked_end_ = synced_;
      verified_ = 0;
      partial_.truncate(synced_);
      std::rethrow_exception(error);
    }
    synced_ = syncing_;
    has_synced_ = true;
  }

  // All is copied. It is compared with the source while the last of it is being synced, and then
  // published, unless it has been written to meanwhile.
  Advance conclude() {
    if (!sync_ && (synced_ < size() || !has_synced_)) start_sync();
    if (verified_ == 0) verified_as_ = partial_.status();
    if (!pass_if_same(partial_, verified_, size())) return repair();
    if (verified_ < size()) return {offset_};
    if (sync_) return {offset_, 0, false, sync_};
    const struct stat now = partial_.status();
    const bool untouched = now.st_mtim.tv_sec == verified_as_.st_mtim.tv_sec &&
                           now.st_mtim.tv_nsec == verified_as_.st_mtim.tv_nsec;
    return untouched && partial_.size() == size() ? publish() : repair();
  }

  // Keeps what has matched, and goes back to copying. All is verified again afterwards.
  Advance repair() {
    if (sync_) return {offset_, 0, false, sync_};  // The difference will be found again.
    const std::uint64_t kept = std::min(std::exchange(verified_, 0), partial_.size());
    partial_.truncate(offset_ = synced_ = unchecked_end_ = kept);
    has_synced_ = false;
    if (++repairs_ > most_repairs) {
      throw std::runtime_error{"another program keeps changing it or its partial file " +
                               partial_path_.string()};
    }
    transfer_.notify("the partial file does not match; going back to " +
                     format_size(static_cast<double>(kept)));
    return {offset_};
  }

  Advance publish() {
    transfer_.source.check_unchanged();
    if (!partial_.has_its_name()) {
      throw std::runtime_error{"the partial file " + partial_path_.string() +
                               " was removed or replaced during the upload; run again"};
    }
    if (overwrite_) {
      fs::rename(partial_path_, final_);
    } else {
      rename_unless_taken(partial_path_, final_);
    }
    published_ = true;
    return finish();
  }

  // Makes the new name last, unless the folder is a drop box that we may not open.
  Advance finish() {
    if (!sync_) {
      sync_ = background_.run([folder = final_.parent_path()] {
        if (access(folder.c_str(), R_OK) == 0) File{folder, O_RDONLY}.sync();
      });
      return {offset_, 0, false, sync_};
    }
    std::exchange(sync_, std::nullopt)->get();
    transfer_.journal.clear();
    return {offset_, 0, true};
  }

  bool overwrite_;
  File partial_;
  std::uint64_t unchecked_end_;  // An earlier run wrote up to here.
  std::optional<std::uint64_t> resumed_from_;
  std::uint64_t synced_ = 0;
  std::uint64_t syncing_ = 0;
  bool has_synced_ = false;
  std::uint64_t verified_ = 0;
  struct stat verified_as_ {};  // The partial file, as the comparison began.
  int repairs_ = 0;
  bool published_ = false;
  activo::Clock::time_point last_sync_ = activo::Clock::now();
  std::optional<activo::Future<void>> sync_;  // While it runs, the journal is the helper's.
  Background background_;
};

}  // namespace

Folder::Folder(fs::path path, bool overwrite) : path_(std::move(path)), overwrite_(overwrite) {
  struct stat status {};
  if (stat(path_.c_str(), &status) != 0) throw_errno("use the destination folder", path_);
  if (!S_ISDIR(status.st_mode)) {
    throw std::runtime_error{"the destination " + path_.string() + " is not a folder"};
  }
}

std::string Folder::key(const fs::path& file) const {
  return upload_key(file, fs::canonical(path_).string());
}

fs::path Folder::partial_of(const fs::path& file) const {
  return path_ / (".activo-" + key(file) + ".part");
}

void Folder::discard(const fs::path& file, const Checkpoint& /*checkpoint*/) const {
  fs::remove(File::locked(partial_of(file), 0600).path());
}

std::unique_ptr<Target> Folder::open(const fs::path& file, Transfer transfer) const {
  const fs::path final_path = path_ / transfer.source.name();
  const fs::path partial_path = partial_of(file);
  const fs::file_status there = fs::symlink_status(final_path);
  if (fs::is_directory(there)) throw std::runtime_error{final_path.string() + " is a folder"};
  if (fs::exists(there) && !overwrite_) {
    if (!fs::is_regular_file(final_path) || fs::file_size(final_path) != transfer.source.size()) {
      throw_in_the_way(final_path);
    }
    transfer.journal.load([](const std::string&) {});  // Throws if it is not ours to clear.
    return std::make_unique<Comparison>(transfer, final_path, partial_path);
  }
  const auto checkpoint = transfer.journal.load_for(transfer.source, transfer.notify);
  if (!checkpoint) discard(file, {});  // An old partial file has the old version's permissions.
  return std::make_unique<Copy>(transfer, final_path, partial_path, overwrite_, checkpoint);
}

}  // namespace upload
