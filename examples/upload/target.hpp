// Where a file goes. A target moves one short piece at a time, and never blocks.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <activo/activo.hpp>

#include "journal.hpp"
#include "sizes.hpp"
#include "source.hpp"

namespace upload {

// The most that one step reads or writes, which keeps it short.
inline constexpr std::uint64_t largest_piece = std::uint64_t{512} * 1024;

struct Advance {
  std::uint64_t confirmed = 0;  // The bytes that the destination has.
  std::uint64_t sent = 0;       // The bytes that this piece moved.
  bool finished = false;
  std::optional<activo::Future<void>> wait{};  // Nothing more can be done until this ends.
};

class Target {
 public:
  Target() = default;
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  virtual ~Target() = default;

  // Sends up to `allowance` bytes. After a Transient error it may be called again.
  virtual Advance advance(std::uint64_t allowance) = 0;
  // The upload is cancelled or has failed for now: lets go of what it should not hold meanwhile.
  virtual void interrupt() noexcept {}

  // Once it has finished.
  virtual std::string location() const = 0;
  virtual std::uint64_t resumed_from() const = 0;
};

// What a target works with. All of it outlives the target.
struct Transfer {
  const Source& source;
  Journal& journal;
  const Notify& notify;

  void announce_resume(std::uint64_t offset) const {
    if (offset > 0) notify("resuming at " + format_size(static_cast<double>(offset)));
  }
};

// A folder or a server, with the settings for it. It makes one target for each file.
class Destination {
 public:
  Destination() = default;
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  virtual ~Destination() = default;

  // The upload's key in a state folder.
  virtual std::string key(const fs::path& file) const = 0;
  // Whether two files of one name would land on each other.
  virtual bool names_collide() const = 0;
  virtual std::unique_ptr<Target> open(const fs::path& file, Transfer transfer) const = 0;
  // Removes an unfinished upload. It blocks.
  virtual void discard(const fs::path& file, const Checkpoint& checkpoint) const = 0;
};

}  // namespace upload
