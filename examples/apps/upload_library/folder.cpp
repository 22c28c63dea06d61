#include "folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>

#include "copy.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

[[noreturn]] void throw_forbidden(const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  throw std::runtime_error{"the destination does not allow the name '" + leaf_of(path) + "' (" +
                           cause + ")"};
}

// Reads the umask from /proc. umask() can only read it by changing it, which would affect other
// threads.
mode_t current_umask() {
  std::ifstream status{"/proc/self/status"};
  for (std::string word; status >> word && word != "Umask:";) {
  }
  mode_t mask = 0;
  status >> std::oct >> mask;
  return mask;
}

// Throws if the destination forbids the final name. exFAT and Windows shares forbid characters such
// as ':' and '?', and say so only when a name is created. The final name must never hold half a
// file, so this creates a hidden file with the same unusual characters in its place.
void try_name(const std::string& final_path, const std::string& partial_path) {
  constexpr std::size_t longest_sample = 200;
  std::string name = leaf_of(final_path);
  const auto is_plain = [](unsigned char c) {
    return (c < 0x80 && std::isalnum(c) != 0) || c == '.' || c == '_' || c == '-' || c == ' ';
  };
  const bool ends_oddly = name.back() == '.' || name.back() == ' ';
  const auto end = name.end() - (ends_oddly ? 1 : 0);
  name.erase(std::remove_if(name.begin(), end, is_plain), end);
  if (name.empty()) return;
  while (name.size() > longest_sample) {
    do name.erase(0, 1);  // Drop a whole character, or the rest would not be UTF-8.
    while ((static_cast<unsigned char>(name[0]) & 0xc0U) == 0x80);
  }
  const std::string sample = partial_path + name;
  const int descriptor = open(sample.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor >= 0) {
    close(descriptor);
  } else if (errno == EINVAL || errno == EILSEQ || errno == ENOENT) {
    throw_forbidden(final_path);
  }
  unlink(sample.c_str());  // Any other error is not about the name. The copy will report it.
}

// One upload to a folder. If a file has the final name already, this compares the source with that
// file, and otherwise it copies the source. Then it syncs the folder, to make the name last. It
// does so for a name that was there too, since the run that made it may have been killed before its
// sync.
class FolderUpload final : public Target {
 public:
  FolderUpload(Transfer transfer, Syncer& syncer, const std::string& final_path,
               const std::string& partial_path, std::uint64_t first_piece)
      : transfer_(transfer), syncer_(syncer), final_(final_path), partial_(partial_path) {
    // A file that goes in one piece has nothing to resume, and its state would cost more than the
    // copy.
    is_resumable_ = size() > first_piece;
    if (is_resumable_) transfer.journal.claim();
    checkpoint_ = transfer.load();
    is_resumable_ = is_resumable_ || checkpoint_;
    if (checkpoint_ && checkpoint_->has_arrived) {
      if (is_as_it_arrived(*std::exchange(checkpoint_, std::nullopt))) {
        existing_.emplace(final_, O_RDONLY);
        compared_ = size();
        return;
      }
      transfer.journal.clear();
    }
    if (may_be_there()) {
      existing_.emplace(final_, O_RDONLY);
    } else {
      start_copy();
    }
  }

  // A file of one piece needs no flush: it is copied and compared at once, and the comparison
  // notices a write.
  bool needs_flush() const override { return is_resumable_; }

  Advance advance(std::uint64_t allowance) override {
    if (arrived_) return finish();
    if (existing_) return compare();
    if (!copy_) start_copy();
    Advance advance = copy_->advance(allowance);
    if (!advance.finished) return advance;
    arrived_ = copy_->file().status();
    resumed_from_ = copy_->resumed_from();
    copy_.reset();
    return finish();
  }

  void release_room() override {
    if (copy_) copy_->remove();
  }

  Receipt receipt() const override { return {final_, 0, resumed_from_, 0, was_there_}; }

 private:
  std::uint64_t size() const { return transfer_.source.size(); }
  bool overwrites() const { return transfer_.job.options.overwrite; }

  // Whether the final name is taken by a file that may have the same bytes, and so is worth
  // comparing. Throws if a different file is in the way.
  bool may_be_there() const {
    struct stat there {};
    if (lstat(final_.c_str(), &there) != 0) {
      if (errno == ENAMETOOLONG || errno == EINVAL || errno == EILSEQ) throw_forbidden(final_);
      if (errno != ENOENT) throw_errno("examine", final_);
      return false;
    }
    if (S_ISDIR(there.st_mode)) throw std::runtime_error{final_ + " is a folder"};
    if (S_ISLNK(there.st_mode) && !overwrites()) stat(final_.c_str(), &there);
    const bool is_alike =
        S_ISREG(there.st_mode) && static_cast<std::uint64_t>(there.st_size) == size();
    if (!overwrites()) {
      if (!is_alike) throw_in_the_way(final_);
      return true;
    }
    // Replacing a file also renews its permissions, so it is kept only if those are right.
    return is_alike && access(final_.c_str(), R_OK) == 0 &&
           (there.st_mode & 0777U) == ((transfer_.source.permissions() | 0600U) & ~current_umask());
  }

  // Whether the source and its copy are both unchanged since the copy arrived, so that they need
  // not be compared again.
  bool is_as_it_arrived(const Checkpoint& last) const {
    struct stat there {};
    return last.source_version == transfer_.source.version() &&
           lstat(final_.c_str(), &there) == 0 && last.copy_version == version_of(there) &&
           transfer_.source.shows_every_write();
  }

  void start_copy() {
    if (access(folder_of(final_).c_str(), F_OK) != 0) make_subfolders();
    try_name(final_, partial_);
    copy_.emplace(transfer_, syncer_, final_, partial_, is_resumable_, checkpoint_);
  }

  // The syncer works in order, so the new folders are on the disk before any file in them is.
  void make_subfolders() const {
    const std::size_t start = final_.size() - transfer_.job.name().size();
    for (std::size_t end = start; (end = final_.find('/', end + 1)) != std::string::npos;) {
      const std::string folder = final_.substr(0, end);
      if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST)
        throw_errno("make the folder", folder);
      syncer_.sync_folder(folder_of(folder), check_folder(folder).st_dev);
    }
  }

  Advance compare() {
    if (compared_ < size() && !transfer_.source.pass_if_same(*existing_, compared_, size())) {
      if (!overwrites()) throw_in_the_way(final_);
      existing_.reset();
      return {};
    }
    if (compared_ < size()) return {overwrites() ? 0 : compared_};
    // A link's target may lie outside the destination, so its time is left alone.
    if (!(existing_->status().st_mtim == transfer_.source.modified()) && !fs::is_symlink(final_))
      keep_time(transfer_, *existing_);
    unlink(partial_.c_str());
    arrived_ = existing_->status();
    existing_.reset();
    was_there_ = true;
    resumed_from_ = size();
    return finish();
  }

  Advance finish() {
    const bool is_first = !sync_;
    if (is_first) sync_ = syncer_.sync_folder(folder_of(final_), arrived_->st_dev);
    if (is_first || !sync_->ready()) return {size(), 0, false, sync_};
    std::exchange(sync_, std::nullopt)->get();
    if (is_resumable_) {
      Checkpoint last{transfer_.source.version()};
      last.has_arrived = true;
      last.copy_version = version_of(*arrived_);
      transfer_.journal.finish(last);
    } else {
      transfer_.journal.clear();  // A damaged state may be left from an earlier run.
    }
    return {size(), 0, true};
  }

  Transfer transfer_;
  Syncer& syncer_;
  const std::string& final_;
  const std::string& partial_;
  bool is_resumable_ = false;
  std::optional<Checkpoint> checkpoint_;  // The state of an unfinished copy, if there is one.

  std::optional<File> existing_;
  std::uint64_t compared_ = 0;
  std::optional<Copy> copy_;

  std::optional<struct stat> arrived_;  // The file under its final name.
  std::optional<Future<void>> sync_;
  std::uint64_t resumed_from_ = 0;
  bool was_there_ = false;
};

}  // namespace

struct stat check_folder(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throw_errno("use the destination folder", path);
  if (!S_ISDIR(status.st_mode))
    throw std::runtime_error{"the destination " + path + " is not a folder"};
  return status;
}

Folder::Folder(const Job& job, Syncer& syncer, const Pace& pace) : syncer_(syncer), pace_(pace) {
  key_ = upload_key(job, real_folder(job.destination, check_folder(job.destination)));
  final_ = joined(job.destination, job.name());
  partial_ = folder_of(final_) + ".activo-" + key_ + ".part";
}

std::unique_ptr<Target> Folder::open(Transfer transfer) {
  const std::uint64_t first_piece = std::min(pace_.allowance(transfer.chunk_size()), largest_piece);
  return std::make_unique<FolderUpload>(transfer, syncer_, final_, partial_, first_piece);
}

void Folder::discard(const Checkpoint& /*checkpoint*/) {
  if (fs::exists(fs::symlink_status(partial_))) fs::remove(File::locked(partial_, 0600).path());
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
