// What most tests share.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <activo/activo.hpp>

#include "support/catch.hpp"
#include "support/counted.hpp"
#include "support/eventually.hpp"

using namespace activo;
using Ints = std::vector<int>;

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

inline std::string text_of(const std::exception_ptr& error) {
  if (!error) return "(no error)";
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& e) {
    return e.what();
  }
}

template <class Work>
std::string thrown_by(Work work) {
  try {
    work();
    return "(nothing thrown)";
  } catch (const std::exception& e) {
    return e.what();
  }
}

inline std::exception_ptr boom() { return std::make_exception_ptr(std::runtime_error{"boom"}); }

// Holds a worker inside a call until the test opens it. Copies are the same gate.
class Gate {
 public:
  void pass() const {
    shared_->entered.set_value();
    shared_->opened.future().wait();
  }
  void wait_entered() const { shared_->entered.future().wait(); }
  void open() const { shared_->opened.set_value(); }

  // Returns once a worker is held inside a call on the object.
  template <class T>
  void occupy(const Proxy<T>& proxy) const {
    proxy.post([*this](T&) { pass(); });
    wait_entered();
  }

 private:
  struct Shared {
    Promise<void> entered;
    Promise<void> opened;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

// Collects what a scheduler's error handler hears.
class Errors {
 public:
  explicit Errors(Scheduler& scheduler) {
    scheduler.on_error([shared = shared_](const std::exception_ptr& error) {
      const std::lock_guard lock{shared->mutex};
      shared->texts.push_back(text_of(error));
    });
  }
  std::vector<std::string> texts() const {
    const std::lock_guard lock{shared_->mutex};
    return shared_->texts;
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::vector<std::string> texts;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

// Tells when the last copy of its token has been destroyed.
class Life {
 public:
  using Token = std::shared_ptr<int>;
  Token token() { return std::move(token_); }
  bool over() const { return watch_.expired(); }

 private:
  Token token_ = std::make_shared<int>();
  std::weak_ptr<int> watch_ = token_;
};

struct Log {
  Log() = default;
  explicit Log(Life::Token life) : token(std::move(life)) {}

  void add(int item) { items.push_back(item); }
  Ints all() const { return items; }
  void set_open(bool value) { open = value; }
  bool is_open() const { return open; }
  void fail() { throw std::runtime_error{"boom"}; }

  Ints items;
  bool open = false;
  Life::Token token;
};

template <class Body>
void on_threads(int count, Body body) {
  std::vector<std::thread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) threads.emplace_back(body, i);
  for (std::thread& thread : threads) thread.join();
}
