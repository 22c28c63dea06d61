// What must outlive the process for an upload to resume.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "file.hpp"
#include "source.hpp"

namespace upload {

// Tells the user something about one upload, in a line of its own.
using Notify = std::function<void(const std::string&)>;

inline constexpr const char* damaged_state_note = "the resume state is damaged; starting anew";

struct Checkpoint {
  std::string source_version;
  std::uint64_t offset = 0;  // For a folder: the bytes that are known to be on disk.
  std::string url{};         // For a server: the upload's address.
  // For a server: the most bytes that it may rightly claim. Release 0.1.0 did not record that.
  std::optional<std::uint64_t> sent{};
};

// Keeps the checkpoint of one upload. Any thread may use it, one at a time.
class Journal {
 public:
  Journal() = default;
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  virtual ~Journal() = default;

  // Empty if there is none, or if it is damaged, which `notify` is told. Throws if a newer release
  // wrote it.
  std::optional<Checkpoint> load(const Notify& notify) const;
  // Likewise empty, and says so, if it is for another version of the source.
  std::optional<Checkpoint> load_for(const Source& source, const Notify& notify) const;
  void save(const Checkpoint& checkpoint);
  virtual void clear() = 0;
  // Whether a power cut may have undone the last saves of what load() returns.
  virtual bool may_be_behind() const { return false; }

 protected:
  virtual std::optional<std::string> read() const = 0;
  virtual void write(const std::string& bytes) = 0;
};

// A journal in a state folder. While it lives, no other process can open the same one.
class FileJournal final : public Journal {
 public:
  FileJournal(const fs::path& folder, const std::string& key);
  ~FileJournal() override;
  void clear() override;
  bool may_be_behind() const override;

 private:
  std::optional<std::string> read() const override;
  void write(const std::string& bytes) override;

  fs::path path_;
  fs::path draft_;
  File lock_;
};

// Sixteen hex digits that stand for the upload of `file` to `destination`, in every release.
std::string upload_key(const fs::path& file, const std::string& destination);

}  // namespace upload
