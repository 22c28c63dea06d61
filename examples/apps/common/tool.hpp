// What all the tools' files share.
#pragma once

#include <cerrno>
#include <exception>
#include <filesystem>
#include <string>
#include <system_error>

#include <activo/upload.hpp>
#include <activo/version.hpp>

#include "upload_library/text.hpp"

namespace tool {

namespace fs = std::filesystem;
namespace upload = activo::upload;
using namespace activo_text;

// Makes an error for the current errno, as in "cannot <action> <path>: <cause>".
inline std::system_error errno_error(const char* action, const std::string& path) {
  const int cause = errno;
  return {cause, std::generic_category(), "cannot " + (action + (' ' + path))};
}

inline bool has_cause(const std::exception& error, upload::Failure::Cause cause) {
  const auto* const failure = dynamic_cast<const upload::Failure*>(&error);
  return failure && failure->cause() == cause;
}

// The error's text, and the flag that would help.
inline std::string with_advice(const std::exception& error) {
  using Cause = upload::Failure::Cause;
  const std::string text = error.what();
  if (has_cause(error, Cause::name_taken)) return text + "; use --overwrite to replace it";
  return has_cause(error, Cause::untrusted) ? text + " (see --cacert)" : text;
}

// What --version prints.
inline std::string version() {
  return std::to_string(ACTIVO_VERSION_MAJOR) + '.' + std::to_string(ACTIVO_VERSION_MINOR) + '.' +
         std::to_string(ACTIVO_VERSION_PATCH);
}

inline constexpr const char* was_there_note = "the same file is already there";

// For a file whose Receipt is not confirmed.
inline constexpr const char* unconfirmed_error =
    "it is unconfirmed; check that the server has accepted it";
inline constexpr int unconfirmed_exit_code = 3;

}  // namespace tool
