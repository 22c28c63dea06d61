// The interface between an upload and the place that it goes to. A Destination is a folder or a
// server, and opens a Target for one file. A target moves one short piece at a time, and never
// blocks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "journal.hpp"
#include "source.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

inline constexpr std::uint64_t usual_chunk = 8 * mebibyte;

// What one call of Target::advance() has achieved.
struct Advance {
  std::uint64_t confirmed = 0;  // The bytes that the destination has.
  std::uint64_t sent = 0;       // The bytes that this piece moved.
  bool finished = false;
  std::optional<Future<void>> wait{};  // Nothing more can be done until this ends.
  std::uint64_t unconfirmed = 0;       // The bytes beyond `confirmed` that are on their way.
};

// Destroying a target stops the upload, and leaves what a later run needs to resume.
class Target {
 public:
  Target() = default;
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  virtual ~Target() = default;

  // Whether a write to the source could go unnoticed unless Source::flush() comes first.
  virtual bool needs_flush() const { return true; }
  // Sends up to `allowance` bytes. After a transient Failure it may be called again.
  virtual Advance advance(std::uint64_t allowance) = 0;
  // Called when the upload is cancelled or has failed, just before the target is destroyed.
  virtual void announce_stop() const {}
  // Called after a `no_room` Failure. It removes what has been sent, so that other files fit.
  virtual void release_room() {}
  // Call this once the upload has finished. The caller fills in `size` and `sent`.
  virtual Receipt receipt() const = 0;
};

// What a target works with. The job, the source and the journal outlive the target.
struct Transfer {
  const Job& job;
  const Source& source;
  Journal& journal;
  bool is_relinked = false;  // This run has opened the source again, after it threw Relinked.

  // Storage such as S3 takes at most 10,000 parts for a file, and each chunk makes one or more. So
  // the default size makes at most 9,000 chunks, which leaves room for chunks that are cut short.
  std::uint64_t chunk_size() const {
    if (job.options.chunk_size != 0) return job.options.chunk_size;
    return std::max(usual_chunk, (source.size() / 9000 / mebibyte + 1) * mebibyte);
  }

  std::optional<Checkpoint> load() const {
    return journal.load([this](const std::string& note) { notify(note); });
  }

  void notify(const std::string& note) const { job.notify(note); }

  void announce_resume(std::uint64_t offset) const {
    if (offset > 0) notify("resuming at " + format_size(static_cast<double>(offset)));
  }

  // Called when the checkpoint turns out to be for other bytes than the source has. It tells the
  // user, or throws if the source changed during this run.
  void announce_change() const {
    if (is_relinked) throw_changed();
    notify("the file has changed since the last run; starting anew");
  }
};

// The folder or the server of one job. It must outlive its target.
class Destination {
 public:
  Destination() = default;
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  virtual ~Destination() = default;

  // The upload's key in a state folder.
  virtual const std::string& key() const = 0;
  virtual std::unique_ptr<Target> open(Transfer transfer) = 0;
  // Removes an unfinished upload from the destination. It blocks.
  virtual void discard(const Checkpoint& checkpoint) = 0;
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
