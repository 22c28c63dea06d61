// Finds an option whose value has been left out of a command line. All three tools use this file.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

namespace tool {

// The option of that name, of the program or of any of its commands. Null if there is none.
inline const CLI::Option* option_named(const CLI::App& app, const std::string& name) {
  if (name.rfind('-', 0) != 0) return nullptr;
  const CLI::Option* found = app.get_option_no_throw(name);
  for (const CLI::App* command : app.get_subcommands({})) {
    if (!found) found = command->get_option_no_throw(name);
  }
  return found;
}

// CLI11 takes whatever follows an option as its value, even another option. This check comes
// before the parsing, and throws a CLI::ValidationError in that case.
inline void refuse_missing_values(const CLI::App& app, const std::vector<std::string>& words) {
  for (std::size_t i = 1; i + 1 < words.size() && words[i] != "--"; ++i) {
    const CLI::Option* const option = option_named(app, words[i]);
    if (!option || option->get_items_expected_min() == 0) continue;
    const std::string next = words[i + 1].substr(0, words[i + 1].find('='));
    if (option_named(app, next)) {
      const std::string advice = "for one that names an option, write " + words[i] + "=VALUE";
      throw CLI::ValidationError{words[i], "it needs a value; " + advice};
    }
  }
}

}  // namespace tool
