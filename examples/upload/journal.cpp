#include "journal.hpp"

#include <fcntl.h>

#include <chrono>
#include <ctime>
#include <iomanip>
#include <sstream>
#include <stdexcept>

#include <nlohmann/json.hpp>

namespace upload {
namespace {

constexpr std::uint64_t format_version = 1;
constexpr std::size_t longest_state = std::size_t{1024} * 1024;

File lock_in(const fs::path& folder, const std::string& name) {
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) {
    throw std::runtime_error{"cannot make the state folder " + folder.string() + ": " +
                             error.message()};
  }
  return File::locked(folder / name, 0600);
}

}  // namespace

std::optional<Checkpoint> Journal::load(const Notify& notify) const {
  const std::optional<std::string> bytes = read();
  if (!bytes) return std::nullopt;
  const nlohmann::json state = nlohmann::json::parse(*bytes, nullptr, false);
  const auto has = [&](const char* key, nlohmann::json::value_t type) {
    return state.contains(key) && state.at(key).type() == type;
  };
  const auto number = nlohmann::json::value_t::number_unsigned;
  const auto text = nlohmann::json::value_t::string;
  const auto version = has("version", number) ? state.at("version").get<std::uint64_t>() : 0;
  if (version > format_version) {
    throw std::runtime_error{"its resume state has format version " + std::to_string(version) +
                             ", which needs a newer release of this program"};
  }
  if (version == format_version && has("source", text) && has("offset", number) &&
      has("url", text)) {
    Checkpoint checkpoint{state.at("source"), state.at("offset"), state.at("url")};
    if (has("sent", number)) checkpoint.sent = state.at("sent").get<std::uint64_t>();
    if (checkpoint.sent || !state.contains("sent")) return checkpoint;
  }
  notify(damaged_state_note);
  return std::nullopt;
}

std::optional<Checkpoint> Journal::load_for(const Source& source, const Notify& notify) const {
  std::optional<Checkpoint> checkpoint = load(notify);
  if (checkpoint && checkpoint->source_version != source.version()) {
    notify("the file has changed since the last run; starting anew");
    checkpoint.reset();
  }
  return checkpoint;
}

void Journal::save(const Checkpoint& checkpoint) {
  nlohmann::json state{{"version", format_version},
                       {"source", checkpoint.source_version},
                       {"offset", checkpoint.offset},
                       {"url", checkpoint.url}};
  if (checkpoint.sent) state["sent"] = *checkpoint.sent;
  write(state.dump() + '\n');
}

FileJournal::FileJournal(const fs::path& folder, const std::string& key)
    : path_(folder / (key + ".json")),
      draft_(folder / (key + ".new")),
      lock_(lock_in(folder, key + ".lock")) {}

FileJournal::~FileJournal() {
  std::error_code ignored;
  fs::remove(draft_, ignored);
  fs::remove(lock_.path(), ignored);
}

void FileJournal::clear() { fs::remove(path_); }

// It was written before the machine last started.
bool FileJournal::may_be_behind() const {
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  return fs::last_write_time(path_) <
         fs::file_time_type::clock::now() - std::chrono::seconds{uptime.tv_sec};
}

std::optional<std::string> FileJournal::read() const {
  if (!fs::exists(path_)) return std::nullopt;
  const File file{path_, O_RDONLY};
  std::string bytes(std::min<std::uint64_t>(file.size(), longest_state), '\0');
  bytes.resize(file.read(0, bytes.data(), bytes.size()));
  return bytes;
}

// The rename keeps it whole through a kill. It is not synced: a power cut costs a fresh start at
// the worst.
void FileJournal::write(const std::string& bytes) {
  File{draft_, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW}.write(0, bytes.data(), bytes.size());
  fs::rename(draft_, path_);
}

// 64-bit FNV-1a, since std::hash may differ between builds.
std::string upload_key(const fs::path& file, const std::string& destination) {
  if (file.empty()) throw std::runtime_error{"the file's name is empty"};
  const fs::path whole = fs::weakly_canonical(fs::absolute(file).parent_path()) / file.filename();
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : whole.string() + '\0' + destination) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  }
  std::ostringstream digits;
  digits << std::hex << std::setfill('0') << std::setw(16) << hash;
  return digits.str();
}

}  // namespace upload
