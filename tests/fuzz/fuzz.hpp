// The fuzzer's targets, and what they share. Each takes any bytes. An exception that a parser does
// not document ends the program, as a broken promise does.
#pragma once

#include <cstdlib>
#include <iostream>
#include <sstream>
#include <string>

#include "support/process.hpp"
#include "upload_library/services.hpp"

#define PROMISE(...) ((__VA_ARGS__) ? void() : fuzz::broken(#__VA_ARGS__))

namespace fuzz {

// What users type or save: typed.cpp.
void size(const std::string& text);
void headers(const std::string& text);
void upload_name(const std::string& text);
void cookies(const std::string& text);

// What the tools store: tools.cpp.
void tree_list(const std::string& text);
void job(const std::string& text);

// What an upload stores, and what a server answers: uploads.cpp.
void state(const std::string& text);
void tus(const std::string& text);

// What a queue stores: queues.cpp.
void message(const std::string& text);
void partition_labels(const std::string& text);
void peeked_entry(const std::string& text);

inline constexpr std::size_t npos = std::string::npos;

[[noreturn]] inline void broken(const char* promise) {
  std::cerr << "broken promise: " << promise << '\n';
  std::abort();
}

inline bool starts_with(const std::string& text, const std::string& start) {
  return text.rfind(start, 0) == 0;
}

inline Words split(const std::string& text, char separator) {
  std::istringstream stream{text};
  Words parts;
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

struct Files {
  Files() { fs::create_directory(scratch / "dest"); }

  std::string make(const std::string& name, const std::string& content) const {
    fs::remove(scratch / name);  // Truncating would make some file systems wait for the disk.
    write_file(scratch / name, content);
    return scratch / name;
  }

  Scratch scratch;
  std::string bytes = random_bytes(5000);
  activo::upload::detail::Source source{make("source", bytes)};
};

inline const Files& files() {
  static const Files made;
  return made;
}

}  // namespace fuzz
