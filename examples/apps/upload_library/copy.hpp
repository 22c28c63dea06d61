// Copies the source to a hidden partial file, which is synced and then renamed.
//
// A helper thread syncs the partial file along the way, and records in the journal how far the sync
// got. The bytes beyond that mark survive a kill but perhaps not a power cut, so a resumed upload
// compares them with the source and keeps what matches. Other programs can write to the partial
// file unseen, so the whole file is compared with the source before the rename.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "syncer.hpp"
#include "target.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

// Throws the Failure for a different file that has the name `path` already.
[[noreturn]] void throw_in_the_way(const std::string& path);

// Gives `file` the source's modification time, if the job asks for that.
void keep_time(const Transfer& transfer, const File& file);

class Copy {
 public:
  // If `is_resumable` is false, the copy records nothing in the journal, and removes its partial
  // file when it is stopped.
  Copy(Transfer transfer, Syncer& syncer, const std::string& final_path,
       const std::string& partial_path, bool is_resumable, std::optional<Checkpoint> checkpoint);
  Copy(const Copy&) = delete;
  Copy& operator=(const Copy&) = delete;
  ~Copy();

  // Does the next piece of work. The copy counts as finished once the file has its final name. The
  // caller must still sync that name.
  Advance advance(std::uint64_t allowance);
  // Removes the partial file and its state. The copy cannot go on after that.
  void remove();

  const File& file() const { return *partial_; }
  std::uint64_t resumed_from() const { return resumed_from_.value_or(0); }

 private:
  // The helper thread reaches the journal through this. The pointer is set to null at the end,
  // since a sync may outlast both the copy and the journal.
  struct Recorder {
    std::mutex mutex;
    Journal* journal = nullptr;
  };

  std::uint64_t size() const { return transfer_.source.size(); }
  Checkpoint checkpoint_at(std::uint64_t offset) const;
  void stop_recording();
  void start_anew();
  void check_room() const;
  Advance check_next_piece();
  void start_sync();
  void collect_sync();
  Advance conclude();
  Advance repair();
  Advance publish();

  Transfer transfer_;
  Syncer& syncer_;
  const std::string& final_;
  std::shared_ptr<const File> partial_;
  std::shared_ptr<Recorder> recorder_;  // Null unless the copy is resumable.
  dev_t device_ = 0;

  std::uint64_t offset_ = 0;
  std::uint64_t unchecked_end_ = 0;  // An earlier run wrote up to here.
  // That run read another version of the source, so its bytes must match.
  bool is_unproved_ = false;
  std::optional<std::uint64_t> resumed_from_;

  std::uint64_t synced_ = 0;
  std::uint64_t syncing_ = 0;
  bool has_synced_ = false;
  Clock::time_point last_sync_ = Clock::now();
  // While this sync runs, only the helper thread uses the journal.
  std::optional<Future<void>> sync_;

  std::uint64_t verified_ = 0;
  std::optional<timespec>
      verified_as_;  // The partial file's modification time as the comparison began.
  int repairs_ = 0;
  bool is_published_ = false;
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
