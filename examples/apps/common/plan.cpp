#include "plan.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <cwctype>
#include <memory>
#include <stdexcept>
#include <unordered_map>
#include <utility>

namespace tool {
namespace {

bool is_same(const struct stat& status, const struct stat& other) {
  return status.st_dev == other.st_dev && status.st_ino == other.st_ino;
}

// The result is all zero if there is no such file.
struct stat status_of(const fs::path& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return status;
}

// Whether the folder ignores case in names, as exFAT and Windows shares do. To find out, it makes a
// file and removes it again.
bool ignores_case(const std::string& folder) {
  std::string probe = joined(folder, ".activo-case-XXXXXX");
  const int descriptor = mkstemp(probe.data());
  if (descriptor < 0) return false;
  close(descriptor);
  const std::string twin = joined(folder, ".activo-CASE" + probe.substr(probe.rfind('-')));
  const bool is_found = access(twin.c_str(), F_OK) == 0;
  unlink(probe.c_str());
  return is_found;
}

// A key that is the same for all the names that differ only in case.
std::string folded(const std::string& name) {
  static auto* const unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  auto* const before = uselocale(unicode);
  std::string letters;
  for (std::size_t at = 0; at < name.size();) {
    std::mbstate_t state{};
    wchar_t letter = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it has a state of its own.
    const std::size_t length = std::mbrtowc(&letter, &name[at], name.size() - at, &state);
    const bool is_valid = length > 0 && length <= name.size() - at;
    letters += is_valid ? std::to_string(std::towupper(static_cast<std::wint_t>(letter))) + ' '
                        : std::string{name[at]};
    at += is_valid ? length : 1;
  }
  uselocale(before);
  return letters;
}

class Planner {
 public:
  Planner(const Options& options, Plan& plan) : options_(options), plan_(plan) {}

  void add(const std::string& path) try {
    if (options_.relative) relative_name(path);  // It throws if the path can have no such name.
    const struct stat status = status_of(path);
    if (S_ISREG(status.st_mode)) {
      const Plan::Folder* const folder = kept_folder_of(path);
      add_file({folder, folder ? leaf_of(path) : path, static_cast<std::uint64_t>(status.st_size)});
    } else if (!S_ISDIR(status.st_mode)) {
      plan_.files.push_back({nullptr, path, 0});  // Its upload will say what is wrong with it.
    } else if (!options_.recursive) {
      plan_.errors.push_back(path + ": it is a folder, not a file; use -r for a tree");
    } else if (is_same(status, destination_)) {
      plan_.errors.push_back(path + ": it is the destination itself");
    } else {
      const Plan::Folder* const parent = kept_folder_of(path);
      std::size_t next = plan_.folders.size();
      add_folder(path, name_of_tree(path, options_), parent, status);
      for (; next < plan_.folders.size(); ++next) walk(plan_.folders[next]);
    }
  } catch (const std::invalid_argument& error) {
    plan_.errors.push_back(path + ": " + error.what());
  }

 private:
  // With --relative, adds the folders that `path` leads through, and returns the last of them.
  const Plan::Folder* kept_folder_of(const std::string& path) {
    if (!options_.relative) return nullptr;
    const std::string folder = folder_of(path.substr(0, path.find_last_not_of('/') + 1));
    if (const auto known = kept_.find(folder); known != kept_.end()) return known->second;
    std::string name = relative_name(folder);
    if (name.empty()) return nullptr;
    add_folder(folder, std::move(name), kept_folder_of(folder), status_of(folder), false);
    return kept_[folder] = &plan_.folders.back();
  }

  void add_folder(std::string path, std::string name, const Plan::Folder* parent,
                  const struct stat& status, bool is_of_tree = true) {
    plan_.folders.push_back({std::move(path),
                             std::move(name),
                             parent,
                             {status.st_dev, status.st_ino},
                             status.st_mode & 0777U,
                             status.st_mtim,
                             is_of_tree});
  }

  void add_file(Plan::File file) {
    if (options_.files.size() > 1 || folds_case_) {
      const auto [first, is_new] = places_.emplace(place_of(file), plan_.files.size());
      if (!is_new) {
        const std::string other = plan_.files[first->second].path();
        plan_.errors.push_back(file.path() + ": it has the same name as " + other +
                               (other == file.path() ? ", being given twice" : ""));
        return;
      }
    }
    plan_.files.push_back(std::move(file));
  }

  // Returns a key for where the file goes. Two files with the same key would overwrite each other
  // in a folder, or count as one upload to a server.
  std::string place_of(const Plan::File& file) const {
    const fs::path path = file.path();
    const fs::path name = (file.folder ? file.folder->name : ".") / path.filename();
    if (folds_case_) return folded(name.lexically_normal());
    if (!is_server_) return name.lexically_normal();
    std::error_code ignored;
    return fs::canonical(fs::absolute(path).parent_path(), ignored).string() + '\0' + name.string();
  }

  void walk(const Plan::Folder& folder) {
    const std::unique_ptr<DIR, int (*)(DIR*)> listing{opendir(folder.path.c_str()), closedir};
    std::vector<std::string> leaves;
    while (listing) {
      errno = 0;
      const dirent* const entry = readdir(listing.get());  // NOLINT(concurrency-mt-unsafe): ours.
      if (!entry) break;
      const std::string leaf = entry->d_name;
      if (leaf != "." && leaf != "..") leaves.push_back(leaf);
    }
    if (errno != 0) plan_.errors.emplace_back(errno_error("list", folder.path).what());
    std::sort(leaves.begin(), leaves.end());
    for (std::string& leaf : leaves) take(dirfd(listing.get()), {&folder, std::move(leaf), 0});
  }

  void take(int listing, Plan::File entry) {
    struct stat status {};
    const auto pass_over = [&](const char* what) {
      plan_.notes.push_back(entry.path() + ": passed over, as it is " + what);
    };
    if (fstatat(listing, entry.leaf.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      plan_.errors.emplace_back(errno_error("examine", entry.path()).what());
    } else if (S_ISREG(status.st_mode)) {
      entry.size = static_cast<std::uint64_t>(status.st_size);
      add_file(std::move(entry));
    } else if (!S_ISDIR(status.st_mode)) {
      pass_over(S_ISLNK(status.st_mode) ? "a link" : "not a regular file");
    } else if (is_same(status, destination_)) {
      pass_over("the destination");
    } else if (is_same(status, state_)) {
      pass_over("the state folder");
    } else {
      add_folder(entry.path(), entry.folder->name + '/' + entry.leaf, entry.folder, status);
    }
  }

  const Options& options_;
  Plan& plan_;
  const bool is_server_ = is_address(options_.destination);
  // Without --overwrite, the second of "A" and "a" finds its name taken and fails anyway.
  const bool folds_case_ = !is_server_ && options_.transfer.overwrite &&
                           (options_.recursive || options_.files.size() > 1) &&
                           ignores_case(options_.destination);
  const struct stat destination_ = status_of(is_server_ ? "" : options_.destination);
  const struct stat state_ = status_of(options_.settings.state_dir);
  std::unordered_map<std::string, const Plan::Folder*> kept_;  // By path.
  std::unordered_map<std::string, std::size_t> places_;  // To the index of the file that has each.
};

}  // namespace

Plan::Plan(const Options& options) {
  Planner planner{options, *this};
  for (const std::string& path : options.files) planner.add(path);
  if (options.list && options.files.empty()) notes.emplace_back("the list names no file");
}

std::string relative_name(const std::string& path) {
  std::string name;
  for (const fs::path& part : fs::path{path}.relative_path()) {
    if (part == "..")
      throw std::invalid_argument{"--relative cannot keep a name with '..' in the destination"};
    if (!part.empty() && part != ".") name += (name.empty() ? "" : "/") + part.string();
  }
  return name;
}

// As for cp, "photos/" is named photos, and "." or "photos/." stands for what the folder holds.
std::string name_of_tree(std::string path, const Options& options) {
  if (!options.transfer.name.empty()) return options.transfer.name;
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  const std::string name = options.relative ? relative_name(path) : leaf_of(path);
  return name.empty() || name == ".." ? "." : name;
}

upload::Options options_for(const Plan::File& file, const Options& options) {
  upload::Options result = options.transfer;
  if (file.folder) {
    result.name = file.folder->name + '/' + file.leaf;
  } else if (options.relative) {
    result.name = relative_name(file.leaf);  // --abort needs the name of a file that is gone.
  }
  result.keep_time = options.recursive;
  return result;
}

}  // namespace tool
