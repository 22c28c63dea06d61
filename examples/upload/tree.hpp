// The folders of a tree, at a destination that is a folder. What goes wrong is added to the plan's
// errors or notes.
#pragma once

#include <string>

#include "plan.hpp"

namespace tool {

// Before the files go. Those whose folder cannot be made are taken out of the plan.
void make_folders(Plan& plan, const std::string& destination);

// After the last file, since each new name changes its folder's time.
void finish_folders(Plan& plan, const std::string& destination);

}  // namespace tool
