// Lock files, through which the brokers of all processes take turns to write.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "activo/mq/detail/client/receiver.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// A lock between processes, which the system frees if its holder dies.
class FileLock {
 public:
  explicit FileLock(std::string path) : path_(std::move(path)) {
    static const int watches_forks = ::pthread_atfork(
        [] { all().mutex.lock(); }, [] { all().mutex.unlock(); }, part_from_parent);
    static_cast<void>(watches_forks);
    const std::lock_guard lock{all().mutex};
    file_ = ::open(path_.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file_ < 0) fail();
    next_ = std::exchange(all().first, this);
  }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() {
    const std::lock_guard lock{all().mutex};
    FileLock** link = &all().first;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
    ::close(file_);
  }

  // The system has no wait with a time limit, so this polls: often at first, since most turns are
  // short.
  bool try_lock_until(Clock::time_point limit) const {
    using std::chrono::microseconds;
    if (try_lock()) return true;
    const Clock::time_point start = Clock::now();
    for (Clock::time_point now = start; now < limit; now = Clock::now()) {
      std::this_thread::sleep_for(
          std::clamp<Clock::duration>((now - start) / 16, microseconds{10}, microseconds{1000}));
      if (try_lock()) return true;
    }
    return false;
  }

  bool try_lock() const {
    if (::flock(file_, LOCK_EX | LOCK_NB) == 0) return true;
    if (file_ < 0) throw BrokerError{"activo::mq::SqliteBroker: it was opened before a fork()"};
    if (errno != EWOULDBLOCK && errno != EINTR) fail();
    return false;
  }

  void unlock() const noexcept { ::flock(file_, LOCK_UN); }

  const std::string& path() const noexcept { return path_; }

 private:
  struct All {
    std::mutex mutex;           // Guards this and each `next_`, and is held during a fork.
    FileLock* first = nullptr;  // A container could be destroyed before a static broker is.
  };

  static All& all() noexcept {
    static All open;
    return open;
  }

  // A forked child shares its parent's open files, and would keep their locks after the parent has
  // died. So it closes them.
  static void part_from_parent() noexcept {
    for (FileLock* lock = all().first; lock; lock = lock->next_)
      ::close(std::exchange(lock->file_, -1));
    all().mutex.unlock();
  }

  [[noreturn]] void fail() const {
    const std::string cause = std::generic_category().message(errno);
    throw BrokerError{"activo::mq::SqliteBroker: cannot lock " + path_ + ": " + cause};
  }

  std::string path_;
  int file_ = -1;
  FileLock* next_ = nullptr;
};

// A fair lock. SQLite's own busy handler polls, which can starve a lock renewal. Also, up to SQLite
// 3.51.2, a write that meets another connection's checkpoint can corrupt the file.
//
// A waiter holds `gate_` while it waits for `turn_`, so the last holder of `turn_` cannot take it
// again ahead of the waiter. The threads of one broker first wait in a line of their own.
class Turnstile {
  struct Leave {
    void operator()(Turnstile* turns) const noexcept {
      turns->turn_.unlock();
      turns->leave_line();
    }
  };

 public:
  using Turn = std::unique_ptr<Turnstile, Leave>;

  explicit Turnstile(const std::string& path) : gate_(path + "-gate"), turn_(path + "-turn") {}

  // Throws StoreBusy if the turn has not come by `limit`.
  Turn enter(Clock::time_point limit) {
    if (wait_in_line(limit)) {
      Turn turn{this};
      if (wait_for_file(limit)) return turn;
    }
    throw StoreBusy{"activo::mq::SqliteBroker: " + turn_.path() +
                    " has been locked for too long. A process may be frozen in a transaction"};
  }

 private:
  bool wait_in_line(Clock::time_point limit) {
    std::unique_lock lock{mutex_};
    const auto place = line_.emplace(line_.end());
    if (place->wait_until(lock, limit, [&] { return place == line_.begin(); })) return true;
    line_.erase(place);
    return false;
  }

  void leave_line() noexcept {
    const std::lock_guard lock{mutex_};
    line_.pop_front();
    if (!line_.empty()) line_.front().notify_one();
  }

  // The gate only makes the turns fair, so a process that is frozen in it is passed.
  bool wait_for_file(Clock::time_point limit) {
    const Millis usual{is_gate_stuck_ ? 0 : 200};
    const std::unique_lock<FileLock> gate =
        gate_.try_lock_until((std::min)(limit, Clock::now() + usual))
            ? std::unique_lock{gate_, std::adopt_lock}
            : std::unique_lock<FileLock>{};
    const bool is_free = turn_.try_lock();
    is_gate_stuck_ = !gate && is_free;
    return is_free || turn_.try_lock_until(limit);
  }

  std::mutex mutex_;  // Guards `line_`. The thread that is first in the line may use the rest.
  std::list<std::condition_variable> line_;
  FileLock gate_;
  FileLock turn_;
  bool is_gate_stuck_ = false;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
