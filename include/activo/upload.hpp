// Resumable uploads to a folder or a tus server, as tasks on your own scheduler. Unlike the core,
// this part is compiled: link the CMake target activo::upload. It needs Linux.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "activo/activo.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload {

struct Header {
  std::string name;
  std::string value;
};

/// The options of one upload. The callbacks run inside the upload's steps, so they should return
/// soon.
struct Options {
  /// The name at the destination, in place of the file's own. It may be a relative path without
  /// "..". A destination folder then gets the subfolders, and a server gets the path as the
  /// metadata `relativePath`.
  std::string name{};
  Priority priority = Priority::low;
  /// How many times in a row to try again after a temporary failure. Progress resets the count.
  int retries = 8;
  /// The most bytes to send in one request. Zero means 8 MiB, or more for a file of over 70 GiB.
  std::uint64_t chunk_size = 0;
  /// Gets remarks that a user may want to see, such as "resuming at 1.5 GiB".
  std::function<void(const std::string&)> on_note{};

  bool overwrite = false;  ///< For a folder: replace a different file of the same name.
  bool keep_time = false;  ///< For a folder: give the copy the source's modification time.

  /// For a server: returns credentials and other headers. It is called before each request, so it
  /// can hand out a fresh token.
  std::function<std::vector<Header>()> headers{};
  /// For a server: the metadata of a new upload. `filename` is added unless it is here.
  std::map<std::string, std::string> metadata{};
  /// For a server: a file of certificates to trust in place of the system's.
  std::filesystem::path cacert{};
  /// For a server: drop a connection on which nothing moves for this long, and try again.
  std::chrono::milliseconds idle_timeout{60'000};

  /// Set this to store the resume state yourself, in place of the state folder. It gets each new
  /// state. It may run on a helper thread, but never after the task's future has ended.
  std::function<void(const std::string&)> save_state{};
  std::string state{};  ///< The last string that `save_state` got, to resume from.
};

/// The settings that apply to all the uploads of one Uploader.
struct Settings {
  /// The folder for the resume state. If it is empty, default_state_dir() is used.
  std::filesystem::path state_dir{};
  /// The most bytes to send in a second, for all uploads together. Zero means that there is no
  /// limit.
  std::uint64_t limit_rate = 0;
  /// Keep the state of finished uploads until forget_finished(), so that no file is sent twice if a
  /// batch of files is stopped and started again.
  bool remember_finished = false;
  /// Keep a lasting record of each file that a destination has accepted, in the state folder, and
  /// do not send a recorded file again until it changes. A server is not asked if it still has it.
  bool keep_records = false;
};

/// The result of an upload. A run lasts from start(), or from a resume() that returns a new future,
/// until that future ends.
struct Receipt {
  std::string location;  ///< The file's new path or URL.
  std::uint64_t size = 0;
  /// How many bytes the destination had already when this run began.
  std::uint64_t resumed_from = 0;
  std::uint64_t sent = 0;  ///< The bytes that this run sent, including any that it sent twice.
  bool was_there = false;  ///< The whole file had arrived before this run.
  /// The destination has accepted the file. If this is false, a server has every byte, but its
  /// answer to the last of them was lost, and that answer may have been a refusal.
  bool confirmed = true;
};

/// An error that a program may want to act on. An upload's other errors are other kinds of
/// std::exception, whose text names the cause.
class Failure : public std::runtime_error {
 public:
  enum class Cause {
    transient,     ///< The fault may be temporary, but the upload has stopped trying.
    unauthorized,  ///< The server wants other credentials.
    busy,          ///< Another task or process is working on this upload.
    name_taken,    ///< A different file is there, and `overwrite` is not set.
    untrusted,     ///< The server's certificate cannot be verified.
    stuck,         ///< The server does not let the stored upload go on. discard() drops it.
    no_room        ///< The file does not fit into the folder. Its partial file has been removed.
  };

  Failure(Cause cause, const std::string& text, std::chrono::seconds retry_after = {})
      : std::runtime_error(text), cause_(cause), retry_after_(retry_after) {}

  Cause cause() const noexcept { return cause_; }
  /// The wait that the server asked for before the next try, or zero.
  std::chrono::seconds retry_after() const noexcept { return retry_after_; }

 private:
  Cause cause_;
  std::chrono::seconds retry_after_;
};

/// A `transient` failure of the server as a whole, which any other file would meet too.
class Unreachable : public Failure {
 public:
  explicit Unreachable(const std::string& text, std::chrono::seconds retry_after = {})
      : Failure(Cause::transient, text, retry_after) {}
};

namespace detail {
struct Services;
}

/// Starts uploads. It is a copyable handle that any thread may use, and its tasks may outlive it.
class Uploader {
 public:
  /// `scheduler` may be of any kind but simulated, and must exist whenever start() is called.
  explicit Uploader(Scheduler& scheduler, const Settings& settings = {});

  /// Uploads `file` to `destination`, which is a folder or an http:// or https:// address. If an
  /// earlier run stopped part of the way, this one goes on from there.
  ///
  /// Every error comes through the task's future. The task's progress counts bytes, and reaches the
  /// total only once the file has arrived. While one upload is sending, this uploader's uploads of
  /// lower priority wait.
  Task<Receipt> start(const std::filesystem::path& file, std::string destination,
                      Options options = {}) const;

  /// Removes an unfinished upload and its resume state, and returns whether there was such an
  /// upload. It blocks. After a cancel, wait for the task's future first, or this throws a Failure
  /// with the cause `busy`.
  bool discard(const std::filesystem::path& file, std::string destination,
               Options options = {}) const;

  /// Removes the state that `remember_finished` has kept for this uploader's tasks. It blocks.
  void forget_finished() const;

  /// The bytes that all of this uploader's tasks have sent so far, from which to work out a rate.
  std::uint64_t bytes_sent() const;

 private:
  Scheduler* scheduler_;
  std::shared_ptr<detail::Services> services_;
};

/// Returns $XDG_STATE_HOME/activo-upload, or else $HOME/.local/state/activo-upload. Throws if
/// neither variable is set.
std::filesystem::path default_state_dir();

/// These functions throw what an upload would fail with at its start, for a program that queues
/// uploads for later. They use no network.
void check_file(const std::filesystem::path& file);
void check_destination(const std::string& destination);
void check_options(const Options& options);

}  // namespace upload
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
