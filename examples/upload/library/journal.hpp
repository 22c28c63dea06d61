// What must outlive the process for an upload to resume.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "digest.hpp"
#include "file.hpp"

namespace activo::upload::detail {

inline constexpr const char* damaged_state_note = "the resume state is damaged; starting anew";

// Release 0.1.0 recorded only the first three.
struct Checkpoint {
  std::string source_version;
  std::uint64_t offset = 0;             // For a folder: the bytes that are known to be on disk.
  std::string url{};                    // For a server: the upload's address.
  std::optional<std::uint64_t> sent{};  // For a server: the most bytes that it may rightly claim.
  std::optional<Fingerprint> fingerprint{};  // For a server: of at least the bytes that were sent.
  std::vector<std::string> cookies{};        // For a server: those of the upload's origin.
  std::optional<std::uint64_t> permissions{};  // For a folder: the source's.
  std::string metadata{};  // For a server: a checksum of what the upload was created with.
  bool has_arrived = false;
  std::string copy_version{};  // For a folder, once it has arrived.
};

// Keeps the checkpoint of one upload. Any thread may use it, one at a time.
class Journal {
 public:
  Journal() = default;
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  virtual ~Journal() = default;

  // Turns other runs away, or throws if one has the upload. Saving does this too, and so does
  // loading if there is anything to load.
  virtual void claim() {}
  // Empty if there is none, or if it is damaged, which `notify` is told. Throws if a newer release
  // wrote it.
  std::optional<Checkpoint> load(const std::function<void(const std::string&)>& notify);
  void save(const Checkpoint& checkpoint);
  // The file has arrived.
  virtual void finish(const Checkpoint& /*last*/) {}
  virtual void clear() {}
  // Whether a checkpoint that has arrived stands for the upload. If not, it was another batch's.
  virtual bool remembers_finished() const { return false; }
  // Whether a power cut may have undone the last saves of what load() returns.
  virtual bool may_be_behind() const { return false; }

 protected:
  virtual std::optional<std::string> read() = 0;
  virtual void write(const std::string& bytes) = 0;
};

// The application stores the state, and drops it when it has no more use for it.
class CallbackJournal final : public Journal {
 public:
  explicit CallbackJournal(Options& options) : options_(options) {}

 private:
  std::optional<std::string> read() override;
  void write(const std::string& bytes) override;

  Options& options_;
};

// The folder that holds a state for each upload. Any thread may use it.
class StateFolder {
 public:
  explicit StateFolder(const Settings& settings)
      : path_(settings.state_dir), remembers_finished_(settings.remember_finished) {}

  void forget_finished();

 private:
  friend class FileJournal;

  std::string path() const { return path_.empty() ? default_state_dir().string() : path_; }

  const std::string path_;
  const bool remembers_finished_;
  std::mutex mutex_;                   // Guards the next.
  std::vector<std::string> finished_;  // Their keys.
};

// A journal in the state folder. Until it is claimed, it leaves no trace there.
class FileJournal final : public Journal {
 public:
  FileJournal(StateFolder& folder, std::string key) : folder_(folder), key_(std::move(key)) {}
  ~FileJournal() override;
  void claim() override;
  void finish(const Checkpoint& last) override;
  void clear() override;
  bool remembers_finished() const override { return folder_.remembers_finished_; }
  bool may_be_behind() const override;

 private:
  std::optional<std::string> read() override;
  void write(const std::string& bytes) override;
  std::string path(const char* ending = ".json") const {
    return joined(folder_.path(), key_ + ending);
  }

  StateFolder& folder_;
  std::string key_;
  std::optional<File> lock_;
};

// Sixteen hex digits that stand for the job's upload, in every release. `destination` is the one
// true spelling of the job's.
std::string upload_key(const Job& job, const std::string& destination);

}  // namespace activo::upload::detail
