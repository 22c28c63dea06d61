// Real child processes and scratch folders, for the tests of the tools.
#pragma once

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "support/eventually.hpp"

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::string read_file(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream{path, std::ios::binary}.rdbuf();
  return bytes.str();
}

inline void write_file(const fs::path& path, const std::string& bytes) {
  std::ofstream{path, std::ios::binary} << bytes;
}

inline std::string random_bytes(std::size_t size, unsigned seed = 1) {
  std::mt19937_64 engine{seed};
  std::string bytes(size + 8, '\0');
  for (std::size_t i = 0; i < size; i += 8) {
    const std::uint64_t word = engine();
    std::memcpy(&bytes[i], &word, 8);
  }
  bytes.resize(size);
  return bytes;
}

inline Words lines_of(const std::string& text) {
  std::istringstream stream{text};
  Words lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

inline std::vector<fs::path> entries_of(const fs::path& folder) {
  if (!fs::exists(folder)) return {};
  return {fs::directory_iterator{folder}, fs::directory_iterator{}};
}

class Scratch {
 public:
  Scratch() {
    std::string name = (fs::temp_directory_path() / "activo-test-XXXXXX").string();
    if (!mkdtemp(name.data())) throw std::runtime_error{"cannot make a scratch folder"};
    path_ = name;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return (path_ / name).string(); }

 private:
  fs::path path_;
};

struct Outcome {
  int code = 0;  // The exit code, or minus the signal that killed it.
  std::string out;
  std::string err;
};

// Runs until wait() or kill(), and never outlives the thread that started it.
class Process {
 public:
  // `prepare` runs in the child, just before the program.
  explicit Process(Words command, const std::function<void()>& prepare = {}) {
    std::vector<char*> arguments;
    for (std::string& word : command) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    const std::string out = files_ / "out";
    const std::string err = files_ / "err";
    id_ = fork();
    if (id_ < 0) throw std::runtime_error{"cannot fork"};
    if (id_ > 0) return;
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(open(out.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDOUT_FILENO);
    dup2(open(err.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDERR_FILENO);
    if (prepare) prepare();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execvp(arguments[0], arguments.data());
    _exit(127);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { kill(SIGKILL); }

  pid_t id() const { return id_; }
  std::string out() const { return read_file(files_ / "out"); }
  std::string err() const { return read_file(files_ / "err"); }

  bool has_ended() { return reap(WNOHANG); }

  Outcome wait() {
    reap(0);
    return {*code_, out(), err()};
  }

  Outcome kill(int signal) {
    if (!code_) ::kill(id_, signal);
    return wait();
  }

 private:
  bool reap(int flags) {
    if (int status = 0; !code_ && waitpid(id_, &status, flags) == id_) {
      code_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    }
    return code_.has_value();
  }

  Scratch files_;
  pid_t id_;
  std::optional<int> code_;
};
