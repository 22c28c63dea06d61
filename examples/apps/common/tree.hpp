// Makes the folders of a tree in a destination folder. Whatever goes wrong is added to the plan's
// errors or notes.
#pragma once

#include <string>

#include "plan.hpp"

namespace tool {

// Call this before the files are sent. It takes the files whose folder cannot be made out of the
// plan.
void make_folders(Plan& plan, const std::string& destination);

// Gives the folders their modification times, and syncs them. Call this after the last file, since
// each new file changes its folder's time.
void finish_folders(Plan& plan, const std::string& destination);

}  // namespace tool
