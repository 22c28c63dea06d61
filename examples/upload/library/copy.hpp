// Copies the source to a hidden partial file, which is synced and then renamed.
//
// A helper thread syncs it along the way, and records how far that got. What lies beyond that mark
// survives a kill but perhaps not a power cut, so a resumed upload compares it with the source and
// keeps what matches. Other programs can write to the partial file unseen, so all of it is compared
// before the rename.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "syncer.hpp"
#include "target.hpp"

namespace activo::upload::detail {

[[noreturn]] void throw_in_the_way(const std::string& path);

// Gives `file` the source's modification time, if the job asks for that.
void keep_time(const Transfer& transfer, const File& file);

class Copy {
 public:
  // Unless it `is_resumable`, it records nothing, and removes its partial file if it is stopped.
  Copy(Transfer transfer, Syncer& syncer, const std::string& final_path,
       const std::string& partial_path, bool is_resumable, std::optional<Checkpoint> checkpoint);
  Copy(const Copy&) = delete;
  Copy& operator=(const Copy&) = delete;
  ~Copy();

  // It has finished once the file has its final name, which is yet to be synced.
  Advance advance(std::uint64_t allowance);

  const File& file() const { return *partial_; }
  std::uint64_t resumed_from() const { return resumed_from_.value_or(0); }

 private:
  // The helper thread's way to the journal, which is closed when the copy is destroyed.
  struct Recorder {
    std::mutex mutex;
    Journal* journal = nullptr;
  };

  std::uint64_t size() const { return transfer_.source.size(); }
  Checkpoint checkpoint_at(std::uint64_t offset) const;
  void start_anew();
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
  std::shared_ptr<Recorder> recorder_;  // Null unless it is resumable.
  dev_t device_ = 0;

  std::uint64_t offset_ = 0;
  std::uint64_t unchecked_end_ = 0;  // An earlier run wrote up to here.
  bool is_unproved_ = false;         // That run read another version of the source.
  std::optional<std::uint64_t> resumed_from_;

  std::uint64_t synced_ = 0;
  std::uint64_t syncing_ = 0;
  bool has_synced_ = false;
  Clock::time_point last_sync_ = Clock::now();
  std::optional<Future<void>> sync_;  // While it runs, the journal is the helper's.

  std::uint64_t verified_ = 0;
  std::optional<timespec>
      verified_as_;  // When the partial file was written, as the comparison began.
  int repairs_ = 0;
  bool is_published_ = false;
};

}  // namespace activo::upload::detail
