// The resume state, which must outlive the process for an upload to resume. A Checkpoint is the
// state of one upload, and a Journal stores it. docs/upload.md describes the stored format.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "digest.hpp"
#include "file.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

inline constexpr const char* damaged_state_note = "the resume state is damaged; starting anew";

// A state that release 0.1.0 wrote has only the first three fields.
struct Checkpoint {
  std::string source_version;
  std::uint64_t offset = 0;             // For a folder: the bytes that are known to be on disk.
  std::string url{};                    // For a server: the upload's address.
  std::optional<std::uint64_t> sent{};  // For a server: the most bytes that it may rightly claim.
  std::optional<Fingerprint> fingerprint{};    // For a server: covers all the bytes that were sent.
  std::vector<std::string> cookies{};          // For a server: the cookies of the upload's origin.
  std::optional<std::uint64_t> permissions{};  // For a folder: the source's permissions.
  std::string metadata{};                      // For a server: a checksum of the upload's metadata.
  bool has_arrived = false;
  std::string copy_version{};   // For a folder: the copy's version, once it has arrived.
  bool is_unconfirmed = false;  // For a server: the file has arrived, but the verdict was lost.
};

// Keeps the checkpoint of one upload. Any thread may use it, one at a time.
class Journal {
 public:
  Journal() = default;
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  virtual ~Journal() = default;

  // Locks the upload against other runs, or throws if another run has it. save() does this too, and
  // so does load() if there is a state to load.
  virtual void claim() {}
  // Returns nothing if there is no state, or if the state is damaged. It tells `notify` of damage.
  // Throws if a newer release wrote the state.
  std::optional<Checkpoint> load(const std::function<void(const std::string&)>& notify);
  void save(const Checkpoint& checkpoint);
  // Called once the file has arrived.
  virtual void finish(const Checkpoint& /*last*/) {}
  virtual void clear() {}
  // Whether this run may rely on a checkpoint that says the file has arrived. If not, such a
  // checkpoint was left by some other batch.
  virtual bool remembers_finished() const { return false; }
  // Whether load() found no upload under way, and returned the record of an earlier one instead.
  virtual bool has_loaded_record() const { return false; }
  // Whether a power cut may have undone the latest saves, so that load() returns an older state.
  virtual bool may_be_behind() const { return false; }

 protected:
  virtual std::optional<std::string> read() = 0;
  virtual void write(const std::string& bytes) = 0;
};

// A journal that hands each state to Options::save_state. The application stores the state, and
// drops it when it is of no more use.
class CallbackJournal final : public Journal {
 public:
  explicit CallbackJournal(Options& options) : options_(options) {}

 private:
  std::optional<std::string> read() override;
  void write(const std::string& bytes) override;

  Options& options_;
};

// The folder that holds a state for each upload. A record is the last state of an upload that was
// accepted. The records have a subfolder, where a run that keeps none does not take them for the
// states of its own batch. Any thread may use it.
class StateFolder {
 public:
  explicit StateFolder(const Settings& settings)
      : path_(settings.state_dir),
        remembers_finished_(settings.remember_finished),
        keeps_records_(settings.keep_records) {}

  void forget_finished();

 private:
  friend class FileJournal;

  std::string path() const { return path_.empty() ? default_state_dir().string() : path_; }

  const std::string path_;
  const bool remembers_finished_;
  const bool keeps_records_;
  std::mutex mutex_;                   // Guards `finished_`.
  std::vector<std::string> finished_;  // The keys of the finished uploads whose state is kept.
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
  bool has_loaded_record() const override { return record_.has_value(); }
  bool may_be_behind() const override;

 private:
  std::optional<std::string> read() override;
  void write(const std::string& bytes) override { replace(path(), bytes); }
  void replace(const std::string& state, const std::string& bytes);
  std::optional<std::string> bytes_of(const std::string& state);
  std::string record_path() const { return joined(folder_.path(), "records/" + key_ + ".json"); }
  std::string path(const char* ending = ".json") const {
    return joined(folder_.path(), key_ + ending);
  }

  StateFolder& folder_;
  std::string key_;
  std::optional<File> lock_;
  std::optional<std::string> record_;  // Its bytes, if read() has returned it.
};

// Returns the sixteen hex digits that name the job's upload in the state folder. Every release must
// compute the same key. `destination` is the canonical spelling of the job's destination.
std::string upload_key(const Job& job, const std::string& destination);

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
