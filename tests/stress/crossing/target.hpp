// The object that the jobs are sent to.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "stress/cell.hpp"
#include "stress/crossing/outcome.hpp"

namespace crossing {

struct Subject : stress::Cell {
  Subject() = default;
  Subject(std::shared_ptr<int> token, bool fails) : life(std::move(token)) {
    if (fails) throw Planned{};
  }

  // Checks that no other call is running on the object, and gives ThreadSanitizer a write to see.
  void touch() {
    expect(inside.add() == 0, "an object runs one call at a time");
    ++served;
    inside.add(-1);
  }

  std::shared_ptr<int> life;
};

// Its Subject is a virtual base at an offset.
struct DerivedSubject : stress::Wall, virtual Subject {
  DerivedSubject(std::shared_ptr<int> token, bool fails) : Subject{std::move(token), fails} {}
};

// All continuations have one of a few types, which keeps the compile time down.
using Callback = std::function<void()>;
using OnValue = std::function<long(long)>;
using OnObject = std::function<long(Subject&, long)>;

inline long touch(Subject& subject, long /*value*/) { return subject.touch(), 0L; }

// Either a proxy or a pool.
struct Target {
  template <class Use>
  auto visit(Use use) const {
    return pool ? use(pool) : use(proxy);
  }

  Future<long> then(const Future<long>& source, OnObject fn) const {
    return visit([&](const auto& handle) { return source.then(handle, std::move(fn)); });
  }

  Proxy<Subject> proxy;
  Pool<Subject> pool{};
  std::weak_ptr<int> life{};  // It expires once every instance is destroyed.
};

}  // namespace crossing
