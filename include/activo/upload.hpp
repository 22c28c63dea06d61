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

namespace activo::upload {

struct Header {
  std::string name;
  std::string value;
};

/// For one upload. The callbacks run inside its steps, so they should return soon.
struct Options {
  /// The name at the destination, in place of the file's own. It may be a relative path: a folder
  /// gets the subfolders, and a server gets the path as the metadata `relativePath`.
  std::string name{};
  Priority priority = Priority::low;
  /// Further tries in a row without progress, after a failure that may pass.
  int retries = 8;
  /// The most to send in one request. Zero is 8 MiB, or more for a file of over 70 GiB.
  std::uint64_t chunk_size = 0;
  /// Hears what a user may want to know, such as "resuming at 1.5 GiB".
  std::function<void(const std::string&)> on_note{};

  bool overwrite = false;  ///< Folders: replace a different file of the same name.
  bool keep_time = false;  ///< Folders: give the copy the source's modification time.

  /// Servers: credentials and other headers. It is asked before each request.
  std::function<std::vector<Header>()> headers{};
  std::map<std::string, std::string> metadata{};
  std::filesystem::path cacert{};  ///< Servers: trust these certificates, and not the system's.
  std::chrono::milliseconds idle_timeout{60'000};

  /// Set this to store the resume state yourself, in place of the state folder. It gets each new
  /// state, perhaps on a helper thread, and never after the task's future has ended.
  std::function<void(const std::string&)> save_state{};
  std::string state{};  ///< The last that `save_state` got, to resume from.
};

/// For all the uploads of one Uploader.
struct Settings {
  std::filesystem::path state_dir{};  ///< Empty for default_state_dir().
  std::uint64_t limit_rate = 0;       ///< Bytes a second, for all together. Zero is no limit.
  /// For a batch: keep the state of finished uploads until forget_finished(), so that none is sent
  /// twice if the batch is stopped and started again.
  bool remember_finished = false;
};

struct Receipt {
  std::string location;  ///< The file's new path or URL.
  std::uint64_t size = 0;
  std::uint64_t resumed_from = 0;
  std::uint64_t sent = 0;  ///< By this run, with any bytes that had to go twice.
  bool was_there = false;  ///< It had arrived before.
};

/// An error that a program may want to act on. Any other is a std::exception that names its cause.
class Failure : public std::runtime_error {
 public:
  enum class Cause {
    transient,     ///< It may pass, but the retries have run out.
    unauthorized,  ///< The server wants other credentials.
    busy,          ///< Another task or process has this upload.
    name_taken,    ///< A different file is there, and `overwrite` is not set.
    untrusted,     ///< The server's certificate cannot be verified.
    stuck          ///< The server does not let the stored upload go on. discard() drops it.
  };

  Failure(Cause cause, const std::string& text, std::chrono::seconds retry_after = {})
      : std::runtime_error(text), cause_(cause), retry_after_(retry_after) {}

  Cause cause() const noexcept { return cause_; }
  /// How long the server has asked to be left alone, or zero.
  std::chrono::seconds retry_after() const noexcept { return retry_after_; }

 private:
  Cause cause_;
  std::chrono::seconds retry_after_;
};

namespace detail {
struct Services;
}

/// A copyable handle that any thread may use. Its tasks may outlive it.
class Uploader {
 public:
  /// `scheduler` may be of any kind but simulated, and must exist whenever start() is called.
  explicit Uploader(Scheduler& scheduler, const Settings& settings = {});

  /// Uploads `file` to `destination`, which is a folder or an http:// or https:// address, and goes
  /// on from where an earlier run stopped. Every error comes through the task's future. Progress
  /// counts bytes, and reaches the total only once the file has arrived. While one upload is
  /// sending, those of lower priority wait.
  Task<Receipt> start(const std::filesystem::path& file, std::string destination,
                      Options options = {}) const;

  /// Removes an unfinished upload and its state, and returns whether there was one. It blocks.
  /// After a cancel, wait for the task's future first, or the upload is still `busy`.
  bool discard(const std::filesystem::path& file, std::string destination,
               Options options = {}) const;

  /// Removes the state that `remember_finished` has kept of this uploader's tasks. It blocks.
  void forget_finished() const;

  /// By all its tasks so far, to work out a rate from.
  std::uint64_t bytes_sent() const;

 private:
  Scheduler* scheduler_;
  std::shared_ptr<detail::Services> services_;
};

/// $XDG_STATE_HOME/activo-upload, or else ~/.local/state/activo-upload. Throws if neither is set.
std::filesystem::path default_state_dir();

/// These throw what an upload would fail with at its start, and touch no network.
void check_file(const std::filesystem::path& file);
void check_destination(const std::string& destination);
void check_options(const Options& options);

}  // namespace activo::upload
