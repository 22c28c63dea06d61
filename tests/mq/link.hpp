// A TCP link to a port on loopback, whose connections can be slow, cut or made to fall silent.
#pragma once

#include <poll.h>

#include <atomic>
#include <list>
#include <mutex>

#include "support/postgres.hpp"

class ShakyLink {
 public:
  // The link sleeps for `pause` after each piece that it forwards. A piece has at most 64 KiB.
  explicit ShakyLink(int target, std::chrono::milliseconds pause = {})
      : target_(target), pause_(pause) {
    listen(listener_, SOMAXCONN);
    thread_ = std::thread{[this] { relay(); }};
  }
  ShakyLink(const ShakyLink&) = delete;
  ShakyLink& operator=(const ShakyLink&) = delete;
  ~ShakyLink() {
    stopping_ = true;
    thread_.join();
    cut();
    close(listener_);
  }

  std::string address() const { return Postgres::address_at("127.0.0.1:" + std::to_string(port_)); }

  // cut() and stall() affect only the connections that are open at the time.
  void cut() {
    const std::lock_guard lock{mutex_};
    for (const End& end : ends_) close(end.from);
    ends_.clear();
  }
  void stall() {
    const std::lock_guard lock{mutex_};
    for (End& end : ends_) end.silent = true;
  }

 private:
  struct End {
    int from;
    int to;
    bool silent = false;
  };

  void relay() {
    std::vector<char> bytes(std::size_t{1} << 16U);
    while (!stopping_) {
      std::vector<pollfd> inputs{{listener_, POLLIN, 0}};
      std::unique_lock lock{mutex_};
      for (End& end : ends_) {
        const ssize_t count =
            end.silent ? -1 : recv(end.from, bytes.data(), bytes.size(), MSG_DONTWAIT);
        if (count > 0) send(end.to, bytes.data(), static_cast<std::size_t>(count), MSG_NOSIGNAL);
        if (count == 0) end.silent = true, shutdown(end.to, SHUT_WR);
        if (!end.silent) inputs.push_back({end.from, POLLIN, 0});
      }
      if (const int near = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC); near >= 0) {
        const int far = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        const sockaddr_in address = loopback(target_);
        static_cast<void>(
            connect(far, reinterpret_cast<const sockaddr*>(&address), sizeof address));
        ends_.insert(ends_.end(), {{near, far}, {far, near}});
        continue;
      }
      lock.unlock();
      std::this_thread::sleep_for(pause_);
      poll(inputs.data(), inputs.size(), 10);
    }
  }

  int target_;
  std::chrono::milliseconds pause_;
  int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  int port_ = bind_anywhere(listener_);
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::list<End> ends_;
  std::thread thread_;
};
