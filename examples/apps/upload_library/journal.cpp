#include "journal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <stdexcept>
#include <utility>

#include <nlohmann/json.hpp>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t format_version = 1;
constexpr std::size_t longest_state = mebibyte;

// Accepts only an unsigned integer. nlohmann/json's own conversion would also take -1 and 1.5.
std::uint64_t count_in(const Json& value) {
  return value.get_ref<const Json::number_unsigned_t&>();
}

// Throws a Json::exception if a field is missing or of the wrong type.
Checkpoint checkpoint_in(const Json& state) {
  Checkpoint checkpoint{state.at("source"), count_in(state.at("offset")), state.at("url")};
  if (state.contains("sent")) checkpoint.sent = count_in(state.at("sent"));
  if (state.contains("permissions")) checkpoint.permissions = count_in(state.at("permissions"));
  if (state.contains("fingerprint")) {
    checkpoint.fingerprint = {count_in(state.at("fingerprinted")), state.at("fingerprint")};
  }
  checkpoint.cookies = state.value("cookies", checkpoint.cookies);
  checkpoint.metadata = state.value("metadata", "");
  checkpoint.has_arrived = state.value("arrived", false);
  checkpoint.is_unconfirmed = state.value("unconfirmed", false);
  checkpoint.copy_version = state.value("copy", "");
  return checkpoint;
}

std::string text_of(const Checkpoint& checkpoint) {
  Json state{{"version", format_version},
             {"source", checkpoint.source_version},
             {"offset", checkpoint.offset},
             {"url", checkpoint.url}};
  if (checkpoint.sent) state["sent"] = *checkpoint.sent;
  if (checkpoint.permissions) state["permissions"] = *checkpoint.permissions;
  if (checkpoint.fingerprint) {
    state["fingerprinted"] = checkpoint.fingerprint->length;
    state["fingerprint"] = checkpoint.fingerprint->value;
  }
  if (!checkpoint.cookies.empty()) state["cookies"] = checkpoint.cookies;
  if (!checkpoint.metadata.empty()) state["metadata"] = checkpoint.metadata;
  if (checkpoint.has_arrived) state["arrived"] = true;
  if (checkpoint.is_unconfirmed) state["unconfirmed"] = true;
  if (!checkpoint.copy_version.empty()) state["copy"] = checkpoint.copy_version;
  // Only a cookie that breaks its standard can hold bytes that are not UTF-8.
  return state.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

// Only its owner may look into a new folder, as a state holds an upload's address and cookies.
void make_state_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) {
    throw std::runtime_error{"cannot make the state folder " + folder.string() + ": " +
                             error.message()};
  }
}

}  // namespace

std::optional<Checkpoint> Journal::load(const std::function<void(const std::string&)>& notify) {
  const std::optional<std::string> bytes = read();
  if (!bytes) return std::nullopt;
  try {
    const Json state = Json::parse(*bytes);
    const std::uint64_t version = count_in(state.at("version"));
    if (version > format_version) {
      throw std::runtime_error{"its resume state has format version " + std::to_string(version) +
                               ", which needs a newer release of this program"};
    }
    if (version == format_version) return checkpoint_in(state);
  } catch (const Json::exception&) {  // The state is damaged.
  }
  notify(damaged_state_note);
  return std::nullopt;
}

void Journal::save(const Checkpoint& checkpoint) { write(text_of(checkpoint)); }

std::optional<std::string> CallbackJournal::read() {
  if (options_.state.empty()) return std::nullopt;
  return options_.state;
}

void CallbackJournal::write(const std::string& bytes) {
  options_.save_state(bytes);
  options_.state = bytes;  // Task::resume() reads the state from here.
}

// A finished file may have been started again since, here or in another process. The state of that
// upload must stay, so only a state that says "arrived" is removed.
void StateFolder::forget_finished() {
  std::unique_lock lock{mutex_};
  const std::vector<std::string> keys = std::exchange(finished_, {});
  lock.unlock();
  for (const std::string& key : keys) {
    try {
      FileJournal journal{*this, key};
      const std::optional<Checkpoint> checkpoint = journal.load([](const std::string&) {});
      if (checkpoint && checkpoint->has_arrived) journal.clear();
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::busy) throw;
    }
  }
}

FileJournal::~FileJournal() {
  if (!lock_) return;
  std::error_code ignored;
  fs::remove(fs::path{lock_->path()}.replace_extension(".new"), ignored);
  fs::remove(lock_->path(), ignored);
}

void FileJournal::claim() {
  if (lock_) return;
  make_state_folder(folder_.path());
  lock_.emplace(File::locked(path(".lock"), 0600));
}

void FileJournal::finish(const Checkpoint& last) {
  if (!lock_) return;
  // A run that keeps no records still renews one that is there, or that would name an older copy.
  const std::string record = record_path();
  if (!last.is_unconfirmed && (folder_.keeps_records_ || access(record.c_str(), F_OK) == 0)) {
    if (const std::string bytes = text_of(last); bytes != record_) {
      make_state_folder(folder_of(record));
      replace(record, bytes);
    }
    if (folder_.keeps_records_) return clear();
  }
  if (!remembers_finished()) return clear();
  save(last);
  const std::lock_guard lock{folder_.mutex_};
  folder_.finished_.push_back(key_);
}

void FileJournal::clear() {
  if (lock_) fs::remove(path());
}

// The state is not synced, so it may be out of date if it was written before the machine last
// started.
bool FileJournal::may_be_behind() const {
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  return fs::last_write_time(record_ ? record_path() : path()) <
         fs::file_time_type::clock::now() - std::chrono::seconds{uptime.tv_sec};
}

std::optional<std::string> FileJournal::read() {
  std::optional<std::string> state = bytes_of(path());
  if (state || !folder_.keeps_records_) return state;
  return record_ = bytes_of(record_path());
}

std::optional<std::string> FileJournal::bytes_of(const std::string& state) {
  if (!lock_ && access(state.c_str(), F_OK) != 0) return std::nullopt;
  claim();
  if (!fs::exists(state)) return std::nullopt;
  const File file{state, O_RDONLY};
  std::string bytes(std::min<std::uint64_t>(file.size(), longest_state), '\0');
  bytes.resize(file.read(0, bytes.data(), bytes.size()));
  return bytes;
}

// The rename keeps the state whole through a kill. The state is not synced, since a power cut costs
// a fresh start at the worst.
void FileJournal::replace(const std::string& state, const std::string& bytes) try {
  claim();
  const std::string draft = path(".new");
  File{draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW}.write(0, bytes.data(), bytes.size());
  fs::rename(draft, state);
} catch (const Failure& failure) {
  // A full state folder is no reason to give up what the destination has.
  if (failure.cause() == Cause::no_room) throw std::runtime_error{failure.what()};
  throw;
}

// The hash is 64-bit FNV-1a, since std::hash may differ between builds.
std::string upload_key(const Job& job, const std::string& destination) {
  if (job.file.empty()) throw std::runtime_error{"the file's name is empty"};
  const std::string own_name = leaf_of(job.file);
  std::string bytes = joined(real_folder(folder_of(job.file)), own_name) + '\0' + destination;
  const std::string& name = job.options.name;
  if (!name.empty() && name != own_name) bytes += '\0' + name;
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  std::string digits(16, '0');
  for (auto digit = digits.rbegin(); hash != 0; hash /= 16)
    *digit++ = "0123456789abcdef"[hash % 16];
  return digits;
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
