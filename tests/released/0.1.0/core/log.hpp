// The class that most checks make active.
#pragma once

#include <string>

#include <activo/activo.hpp>

#include "../check.hpp"

namespace released {

struct Log {
  void add(char letter) { text += letter; }
  std::string read() const { return text; }
  void open() { opened = true; }
  bool is_open() const { return opened; }
  void fail() const { throw Mishap{}; }

  std::string text{};
  bool opened = false;
};

// Runs after all that can run now, under each strategy that goes by priority.
inline std::string text_of(const activo::Proxy<Log>& log) {
  return log.call(activo::with(activo::Priority{-1000}), &Log::read).get();
}

}  // namespace released
