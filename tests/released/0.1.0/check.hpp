// Assertions for the programs that use the library as a user would, with no test framework.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <string>
#include <thread>

// Any thread may use these. A failure names its line, and ends the program.
#define EXPECT(...) \
  ::released::expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

#define EXPECT_THROWS(Exception, ...)                                                           \
  ::released::expect(                                                                           \
      ::released::is<Exception>(::released::error_of([&] { static_cast<void>(__VA_ARGS__); })), \
      #__VA_ARGS__ " to throw " #Exception, __FILE__, __LINE__)

namespace released {

using namespace std::chrono_literals;

// For what must happen. Nothing that passes waits this long.
inline constexpr std::chrono::seconds patience{60};

inline void expect(bool holds, const char* text, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: expected %s\n", file, line, text);
  std::_Exit(EXIT_FAILURE);
}

inline std::exception_ptr error_of(const std::function<void()>& work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

template <class Exception>
bool is(const std::exception_ptr& error) {
  try {
    if (error) std::rethrow_exception(error);
    return false;
  } catch (const Exception&) {
    return true;
  } catch (...) {
    return false;
  }
}

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

inline std::string what(const std::exception_ptr& error) {
  try {
    if (error) std::rethrow_exception(error);
    return "";
  } catch (const std::exception& caught) {
    return caught.what();
  }
}

// For a condition that has no future to wait on.
inline bool eventually(const std::function<bool()>& holds) {
  const auto limit = std::chrono::steady_clock::now() + patience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(200us);
  }
  return true;
}

// An exception of the user's own.
struct Mishap : std::exception {
  const char* what() const noexcept override { return "mishap"; }
};

inline std::exception_ptr mishap() { return std::make_exception_ptr(Mishap{}); }

}  // namespace released
