// The names of the files of each tree, kept in the state folder until the tree has arrived.
//
// A partial file and its state are found by their source's name. Once that source has been deleted,
// only such a list can tell a later run what there is to remove.
#pragma once

#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "plan.hpp"

namespace tool {

class TreeLists {
 public:
  using Report = std::function<void(const std::string&)>;

  // Reads the lists that earlier runs have left. Throws if a newer release wrote one.
  TreeLists(const Options& options, const Plan& plan);

  // Discards the unfinished uploads of the listed files that no longer exist. It blocks. Returns
  // false if it could not, and then reports why to `error`.
  bool discard_deleted(const upload::Uploader& uploader, const Report& note, const Report& error);

  // Stores the lists for this run. Call it before the first upload starts.
  void save(const Report& note) const;

  // Call it once no file of the plan has an unfinished upload.
  void remove() const;

 private:
  // A tree's files lie together in the plan, from the first index up to the second.
  using Span = std::pair<std::size_t, std::size_t>;

  struct Tree {
    std::string path;
    std::string name;
    Span files;
    std::string list;  // The path of its list.
    // Listed files that the plan lacks, relative to the tree.
    std::vector<std::string> others{};
  };

  void add(const std::string& path, Span files);
  void for_each_planned(const Tree& tree, const Report& visit) const;

  const Options& options_;
  const Plan& plan_;
  std::vector<Tree> trees_;
  std::set<std::string> lists_;  // So that a tree which is given twice counts once.
};

}  // namespace tool
