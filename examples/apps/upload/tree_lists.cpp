#include "tree_lists.hpp"

#include <openssl/sha.h>

#include <array>
#include <fstream>
#include <map>
#include <set>
#include <stdexcept>

#include "upload_library/url.hpp"

namespace tool {
namespace {

// A list is this heading and then the names, each ended by a zero byte.
constexpr std::string_view list_format = "activo-tree ";
constexpr std::string_view list_version = "1";

// Whether there is no regular file at `path`. One that cannot be examined may still be there.
bool is_gone(const std::string& path) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  return fs::status_known(status) && !fs::is_regular_file(status);
}

std::string real_path(const std::string& path) {
  std::error_code ignored;
  return joined(fs::weakly_canonical(fs::absolute(path, ignored), ignored), "");
}

std::string list_name(const std::string& tree, const std::string& name, const std::string& to) {
  const std::string key = real_path(tree) + '\0' + name + '\0' +
                          (is_address(to) ? Url{to}.without_login() : real_path(to));
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  SHA256(reinterpret_cast<const unsigned char*>(key.data()), key.size(), sum.data());
  std::ostringstream digits;
  digits << std::hex << std::setfill('0');
  for (std::size_t i = 0; i < 8; ++i) digits << std::setw(2) << int{sum[i]};
  return digits.str() + ".tree";
}

// A list that is missing or damaged has no names, and one that was cut short has its whole ones.
std::set<std::string> names_in(const std::string& list) {
  std::ifstream stream{list, std::ios::binary};
  std::string name;
  if (!std::getline(stream, name, '\0').good() || name.rfind(list_format, 0) != 0) return {};
  if (name.substr(list_format.size()) != list_version)
    throw std::runtime_error{list + " has a format that needs a newer release of this program"};
  std::set<std::string> names;
  while (std::getline(stream, name, '\0').good()) names.insert(name);
  return names;
}

const Plan::Folder* root_of(const Plan::Folder* folder) {
  while (folder && !folder->is_root()) folder = folder->parent;
  return folder;
}

}  // namespace

TreeLists::TreeLists(const Options& options, const Plan& plan) : options_(options), plan_(plan) {
  std::map<const Plan::Folder*, Span> spans;
  for (std::size_t i = 0; i < plan.files.size(); ++i)
    spans.try_emplace(root_of(plan.files[i].folder), i, i).first->second.second = i + 1;
  for (const Plan::Folder& folder : plan.folders) {
    if (folder.is_root()) add(folder.path, spans[&folder]);
  }
  // A whole tree that is missing may only be unmounted, so it is given up only on request.
  if (!options.abort || !options.recursive) return;
  for (const Plan::File& file : plan.files) {
    if (std::error_code ignored; !file.folder && !fs::exists(file.leaf, ignored))
      add(file.leaf, {});
  }
}

void TreeLists::add(const std::string& path, Span files) {
  const std::string name = name_of_tree(path, options_);
  Tree tree{path, name, files,
            options_.settings.state_dir / list_name(path, name, options_.destination)};
  std::set<std::string> names = names_in(tree.list);
  if (!names.empty()) for_each_planned(tree, [&](const std::string& file) { names.erase(file); });
  tree.others.assign(names.begin(), names.end());
  if (lists_.insert(tree.list).second) trees_.push_back(std::move(tree));
}

void TreeLists::for_each_planned(const Tree& tree, const Report& visit) const {
  for (std::size_t i = tree.files.first; i < tree.files.second; ++i) {
    const Plan::File& file = plan_.files[i];
    visit((file.folder->name + '/' + file.leaf).substr(tree.name.size() + 1));
  }
}

bool TreeLists::discard_deleted(const upload::Uploader& uploader, const Report& note,
                                const Report& error) {
  for (Tree& tree : trees_) {
    std::vector<std::string> kept;  // These may be back in the plan of a later run.
    for (const std::string& file : tree.others) {
      const std::string path = joined(tree.path, file);
      if (!options_.abort && !is_gone(path)) {
        kept.push_back(file);
        continue;
      }
      upload::Options transfer = options_.transfer;
      transfer.name = tree.name + '/' + file;
      try {
        if (uploader.discard(path, options_.destination, transfer))
          note(path + ": it is gone, so its unfinished upload has been discarded");
      } catch (const std::invalid_argument&) {  // The list is damaged: no upload has such a name.
      } catch (const std::exception& failure) {
        error(path + ": it is gone, but its unfinished upload remains: " + with_advice(failure));
        return false;
      }
    }
    tree.others = std::move(kept);
  }
  return true;
}

// The files can arrive without their list, so a failure here does not stop them.
void TreeLists::save(const Report& note) const {
  const fs::path& folder = options_.settings.state_dir;
  std::error_code ignored;
  if (!trees_.empty() && fs::create_directories(folder, ignored))
    fs::permissions(folder, fs::perms::owner_all, ignored);
  for (const Tree& tree : trees_) {
    std::ofstream stream{tree.list, std::ios::binary};
    fs::permissions(tree.list, fs::perms::owner_read | fs::perms::owner_write, ignored);
    stream << list_format << list_version << '\0';
    for (const std::string& file : tree.others) stream << file << '\0';
    for_each_planned(tree, [&](const std::string& file) { stream << file << '\0'; });
    if (!stream.flush()) note(tree.list + ": the list of the tree's files cannot be written");
  }
}

void TreeLists::remove() const {
  std::error_code ignored;
  for (const Tree& tree : trees_) {
    if (tree.others.empty()) fs::remove(tree.list, ignored);
  }
}

}  // namespace tool
