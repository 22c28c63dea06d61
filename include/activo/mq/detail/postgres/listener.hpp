// Tells other processes that a queue may have a message ready, and hears the same from them. It
// uses NOTIFY and LISTEN, on a thread and a connection of its own.
//
// All transactions that contain a NOTIFY wait for one lock when they commit. So the broker's own
// transactions contain none: this thread notifies afterwards, once for everything that happened
// meanwhile. A lost notification only delays a receiver until its next poll. Through a pooler,
// notifications are sent but not received.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "activo/mq/detail/postgres/pool.hpp"
#include "activo/mq/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class PostgresListener {
 public:
  PostgresListener(std::string address, Millis timeout)
      : address_(std::move(address)), timeout_(timeout), thread_([this] { run(); }) {}
  PostgresListener(const PostgresListener&) = delete;
  PostgresListener& operator=(const PostgresListener&) = delete;

  // Sends the pending announcements first, if the listener is connected.
  ~PostgresListener() {
    std::unique_lock lock{mutex_};
    stopping_ = true;
    lock.unlock();
    bell_.ring();
    thread_.join();
  }

  // Any thread may call watch(), forget() and announce().
  void watch(std::int64_t queue, Store& store) {
    const std::lock_guard lock{mutex_};
    stores_[&store] = std::to_string(queue);
  }

  void forget(Store& store) noexcept {
    const std::lock_guard lock{mutex_};
    stores_.erase(&store);
  }

  void announce(std::int64_t queue) {
    const std::lock_guard lock{mutex_};
    if (news_.empty()) bell_.ring();
    news_.insert(queue);
  }

 private:
  static constexpr Millis gathering_time{10};

  // A pipe through which other threads wake the listener's thread from poll().
  class Bell {
   public:
    Bell() {
      if (::pipe(ends_.data()) != 0)
        throw BrokerError{std::string{postgres_prefix} + "cannot make a pipe"};
      for (const int end : ends_) {
        ::fcntl(end, F_SETFD, FD_CLOEXEC);
        ::fcntl(end, F_SETFL, O_NONBLOCK);
      }
    }
    Bell(const Bell&) = delete;
    Bell& operator=(const Bell&) = delete;
    ~Bell() {
      for (const int end : ends_) ::close(end);
    }

    void ring() const noexcept { [[maybe_unused]] const auto written = ::write(ends_[1], "", 1); }

    // Waits for ring() or for input on `socket`, which is ignored if negative. Returns false if the
    // time ran out.
    bool wait(int socket, Millis limit) const noexcept {
      std::array<pollfd, 2> inputs{{{ends_[0], POLLIN, 0}, {socket, POLLIN, 0}}};
      const int ready = ::poll(inputs.data(), inputs.size(), static_cast<int>(limit.count()));
      for (char byte = 0; ::read(ends_[0], &byte, 1) > 0;) {
      }
      return ready != 0;
    }

   private:
    std::array<int, 2> ends_{};
  };

  bool is_stopping() {
    const std::lock_guard lock{mutex_};
    return stopping_;
  }

  void run() noexcept {
    for (int failures = 1;; ++failures) {
      try {
        PostgresConnection connection{address_, timeout_};
        if (connection.is_direct()) connection.script("LISTEN activo");
        failures = 1;
        return serve(connection);
      } catch (const std::exception&) {  // The callers' own connections report what is wrong.
      }
      const Clock::time_point next_try = Clock::now() + reconnect_delay(failures);
      while (!is_stopping() && Clock::now() < next_try)
        bell_.wait(-1, bounded(next_try - Clock::now()));
      if (is_stopping()) return;
    }
  }

  void serve(PostgresConnection& connection) {
    wake(nullptr);  // Notifications may have been missed while there was no connection.
    for (;;) {
      std::unique_lock lock{mutex_};
      const std::set<std::int64_t> news = std::exchange(news_, {});
      const bool last = stopping_;
      lock.unlock();
      if (!news.empty()) {
        connection.run("SELECT pg_notify('activo', q::text) FROM unnest($1::int8[]) q",
                       {wire::array(news)});
      }
      if (last) return;
      if (!connection.is_usable()) throw BrokerError{"the listening connection is lost"};
      while (const std::unique_ptr<PGnotify, void (*)(void*)> heard{PQnotifies(connection.get()),
                                                                    PQfreemem}) {
        if (heard->be_pid != PQbackendPID(connection.get())) wake(heard->extra);
      }
      if (!news.empty()) {
        std::this_thread::sleep_for(gathering_time);
      } else if (!bell_.wait(PQsocket(connection.get()), timeout_)) {
        connection.script("SELECT");  // Checks the connection, since a dead one is silent too.
      }
    }
  }

  // Wakes the receivers of the queue with this number, or of every queue if `queue` is null.
  void wake(const char* queue) {
    const std::lock_guard lock{mutex_};
    for (const auto& [store, number] : stores_) {
      if (!queue || number == queue) store->notify();
    }
  }

  const std::string address_;
  const Millis timeout_;
  Bell bell_;
  std::mutex mutex_;  // Guards the next three.
  std::map<Store*, std::string> stores_;
  std::set<std::int64_t> news_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
