// Active objects: proxies, arguments and results, named methods and lifetime.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>
#include <type_traits>

#include "log.hpp"

namespace released {

// Neither copyable nor movable, and with no base.
class Shelf {
 public:
  explicit Shelf(std::string first) : items_(std::move(first)) {}

  void put(const std::string& item) { items_ += item; }
  void put(std::size_t count, char item = '*') { items_.append(count, item); }
  void put_view(std::string_view item) { items_ += item; }
  void put_text(const std::string& item) { items_ += item; }
  void copy_to(std::string& target) const { target = items_; }
  const std::string& items() const { return items_; }
  std::string_view view() const { return items_; }
  std::string take() { return std::exchange(items_, ""); }
  bool has_items() const { return !items_.empty(); }

 private:
  std::string items_;
  std::mutex pinned_;
};

struct ShelfProxy : activo::Proxy<Shelf> {
  ACTIVO_METHOD(put)
  ACTIVO_METHOD(items)
  ACTIVO_METHOD_WITH(take, activo::when(&Shelf::has_items), activo::timeout(1h))
};

inline void check_calls() {
  activo::Scheduler scheduler;
  const activo::Proxy<Log> log = activo::make_active<Log>(scheduler);
  EXPECT(log.post(&Log::add, 'a'));
  const activo::Future<void> added = log.call([](Log& l, char c) { l.add(c); }, 'b');
  const activo::Future<std::string> text = log.call(&Log::read);
  EXPECT(text.get() == "ab" && added.ready());
  EXPECT(log.call([](Log&) { return std::this_thread::get_id(); }).get() !=
         std::this_thread::get_id());
  EXPECT_THROWS(Mishap, log.call(&Log::fail).get());

  const activo::Proxy<Log> empty;
  EXPECT_THROWS(std::logic_error, empty.call(&Log::read));
  EXPECT_THROWS(std::logic_error, empty.post(&Log::read));
  EXPECT_THROWS(std::logic_error, empty.recheck());
  EXPECT_THROWS(std::logic_error, empty.weak());
}

inline void check_arguments() {
  activo::Scheduler scheduler{activo::simulated};
  const auto shelf = activo::make_active<Shelf>(scheduler, "a");
  std::string text = "b";
  shelf.post(&Shelf::put_text, text);
  shelf.post(&Shelf::put_view, std::string_view{text});
  shelf.post(&Shelf::put_text, text.c_str());
  text[0] = 'x';
  EXPECT_THROWS(std::invalid_argument,
                shelf.post(&Shelf::put_text, static_cast<const char*>(nullptr)));
  shelf.call(&Shelf::copy_to, std::ref(text)).get();
  EXPECT(text == "abbb");

  const auto unwrap = [](Shelf&, std::unique_ptr<int> number) { return *number; };
  EXPECT(shelf.call(unwrap, std::make_unique<int>(7)).get() == 7);

  struct alignas(128) Large {
    std::array<char, 5000> bytes{};
  };
  const auto misalignment = [](Shelf&, const Large& large) {
    return reinterpret_cast<std::uintptr_t>(&large) % alignof(Large);
  };
  EXPECT(shelf.call(misalignment, Large{}).get() == 0);

  const auto token = std::make_shared<int>();
  const auto held = shelf.call([](Shelf&, const std::shared_ptr<int>&) {}, token);
  EXPECT(token.use_count() == 2);
  held.get();
  EXPECT(token.use_count() == 1);
}

inline void check_results() {
  activo::Scheduler scheduler{activo::simulated};
  const auto shelf = activo::make_active<Shelf>(scheduler, "a");
  const activo::Future<std::string> reference = shelf.call(&Shelf::items);
  const activo::Future<std::string> view = shelf.call(&Shelf::view);
  shelf.call(&Shelf::take).wait();
  EXPECT(reference.get() == "a" && view.get() == "a");

  const activo::Future<int> flat = shelf.call([](Shelf&) { return activo::ready_future(3); });
  EXPECT(flat.get() == 3);
}

inline void check_named_methods() {
  activo::Scheduler scheduler{activo::simulated};
  const ShelfProxy shelf{activo::make_active<Shelf>(scheduler, "")};
  const activo::Future<std::string> patient = shelf.take();
  const activo::Future<std::string> hasty = shelf.take(activo::with(activo::timeout(1min)));
  scheduler.advance(2min);
  EXPECT(!patient.ready() && is<activo::Timeout>(hasty.error()));

  shelf.put("a");
  EXPECT(patient.get() == "a");
  shelf.put(std::size_t{2});
  shelf.put(activo::with(activo::Priority::high), std::size_t{1}, 'b');
  EXPECT(shelf.items().get() == "b**");
  EXPECT(shelf.call(&Shelf::has_items).get());
}

inline void check_lifetime() {
  struct Holder {
    std::shared_ptr<int> token;
  };
  activo::Scheduler scheduler{activo::simulated};
  const auto token = std::make_shared<int>(5);
  auto holder = activo::make_active<Holder>(scheduler, Holder{token});
  const activo::WeakProxy<Holder> weak = holder.weak();
  std::optional<activo::Proxy<Holder>> locked = weak.lock();
  EXPECT(locked && !activo::WeakProxy<Holder>{}.lock());

  const auto read = [](Holder& h) { return *h.token; };
  const auto delayed = locked->call(activo::with(activo::after(1h)), read);
  const auto shut =
      holder.call(activo::with(activo::when([](const Holder&) { return false; })), read);
  locked.reset();
  holder = {};
  EXPECT(!weak.lock() && token.use_count() == 2);
  scheduler.advance(2h);
  EXPECT(delayed.get() == 5 && shut.state() == activo::FutureState::cancelled);
  EXPECT(token.use_count() == 1);
}

inline void check_one_call_at_a_time() {
  activo::Scheduler scheduler{3};
  const auto count = activo::make_active<int>(scheduler, 0);
  const auto send = [&] {
    for (int i = 0; i < 500; ++i) count.post([](int& n) { ++n; });
  };
  std::thread other{send};
  send();
  other.join();
  EXPECT(count.call([](int& n) { return n; }).get() == 1000);
}

inline void check_objects() {
  check_calls();
  check_arguments();
  check_results();
  check_named_methods();
  check_lifetime();
  check_one_call_at_a_time();
}

}  // namespace released
