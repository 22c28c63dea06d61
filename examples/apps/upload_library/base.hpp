// What all the library's files share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include <activo/upload.hpp>

#include "text.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

namespace fs = std::filesystem;
using namespace activo_text;
using Cause = Failure::Cause;

inline constexpr std::uint64_t mebibyte = std::uint64_t{1024} * 1024;

// A piece is what one step sends, and this limit keeps a step short. A stored Fingerprint is
// computed in pieces of this size too, so the value is part of the state's format.
inline constexpr std::uint64_t largest_piece = mebibyte / 2;

// A failure that is worth another try.
inline Failure transient(const std::string& text) { return {Cause::transient, text}; }

// The arguments of Uploader::start().
struct Job {
  std::string file;
  std::string destination;
  Options options;

  // What the file is called at the destination: a relative path.
  std::string name() const {
    if (options.name.empty()) return leaf_of(file);
    return options.name.substr(options.name.rfind("./", 0) == 0 ? 2 : 0);
  }

  void notify(const std::string& note) const {
    if (options.on_note) options.on_note(note);
  }
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
