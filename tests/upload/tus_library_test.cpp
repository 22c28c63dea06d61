// Uploads to a server through <activo/upload.hpp>, in this process, where the steps can be watched.
#include <malloc.h>

#include <set>

#include <activo/upload.hpp>

#include "tus_fixture.hpp"

namespace {

struct InProcess : ToServer {
  Task<upload::Receipt> begin(std::uint64_t chunk_size, std::uint64_t rate = 0) {
    options.chunk_size = chunk_size;
    options.idle_timeout = 1h;
    uploader.emplace(scheduler, upload::Settings{state, rate});
    scheduler.suspend();
    auto task = uploader->start(file, proxy->url(), options);
    task.on_progress([this](Progress) { ++steps; });
    scheduler.resume();
    return task;
  }

  upload::Options options;
  std::atomic<int> steps{0};
  std::atomic<int> tokens{0};
  Scheduler scheduler;
  std::optional<upload::Uploader> uploader;
};

std::optional<upload::Failure> failure_of(const Future<upload::Receipt>& future) {
  try {
    future.get();
    return std::nullopt;
  } catch (const upload::Failure& failure) {
    return failure;
  }
}

}  // namespace

TEST_CASE_METHOD(InProcess, "tus: a stalled link holds neither the worker nor a cancel") {
  fs::resize_file(file, 256 * mebibyte);
  play(R"([{"method":"PATCH", "stall":1}])");
  const auto task = begin(256 * mebibyte);
  REQUIRE(eventually([&] { return !proxy->requests("PATCH").empty(); }));
  // The steps cease, so it is not spinning either.
  CHECK(eventually([&] {
    const int before = steps;
    return !task.future().wait_for(200ms) && steps == before;
  }));
  CHECK(make_active<Log>(scheduler).call(with(Priority::high), &Log::all).wait_for(60s));
  task.suspend();
  CHECK(eventually([&] { return task.future().state() == FutureState::suspended; }));
  task.cancel();
  CHECK_THROWS_AS(task.future().get(), Cancelled);
}

TEST_CASE_METHOD(InProcess, "tus: progress moves inside a chunk, and ends only when confirmed") {
  fs::resize_file(file, 6 * mebibyte);
  play(R"([{"method":"PATCH", "hold":true}])");
  Scheduler driven{manual};
  const auto task = upload::Uploader{driven, {state}}.start(file, proxy->url());
  std::set<std::uint64_t> seen;
  task.on_progress([&](Progress progress) { seen.insert(progress.done); });
  const auto drive_until = [&](auto holds) {
    REQUIRE(eventually([&] { return driven.run_for(1ms), holds(); }));
  };
  drive_until([&] { return task.progress().done == 6 * mebibyte - 1; });
  CHECK(proxy->requests("PATCH").size() == 1);
  CHECK(seen.size() >= 12);
  CHECK(seen.count(6 * mebibyte) == 0);
  play("[]");
  drive_until([&] { return task.future().ready(); });
  CHECK(task.progress().done == 6 * mebibyte);
  CHECK(same(file, stored(task.future().get().location)));
}

TEST_CASE_METHOD(InProcess, "tus: bytes that go out and are never confirmed earn no more tries") {
  fs::resize_file(file, 16 * mebibyte);
  play(R"([{"method":"PATCH", "status":503}])");
  options.retries = 2;
  const auto task = begin(16 * mebibyte);
  CHECK(failure_of(task.future()).value().cause() == upload::Failure::Cause::transient);
  CHECK(proxy->requests("PATCH").size() == 3);
  play("[]");
  CHECK(same(file, stored(task.resume().get().location)));
  CHECK(proxy->requests("POST").size() == 1);
}

TEST_CASE_METHOD(InProcess, "tus: the receipt says whether the server's verdict came") {
  CHECK(begin(mebibyte).future().get().confirmed);
  play(R"([{"method":"PATCH", "lose":true}])");
  CHECK(!begin(mebibyte).future().get().confirmed);
}

TEST_CASE_METHOD(InProcess,
                 "tus: an outage costs other files their retries, until they are resumed") {
  play(R"([{"status":503}])");
  options.retries = 1;
  CHECK_THROWS_AS(begin(mebibyte).future().get(), upload::Unreachable);
  const auto other = uploader->start(make("other", 10), proxy->url(), options);
  CHECK_THROWS_AS(other.future().get(), upload::Unreachable);
  CHECK(proxy->requests().size() == 2 + 1);
  CHECK_THROWS_AS(other.resume().get(), upload::Unreachable);
  CHECK_THROWS_AS(uploader->start(file, proxy->url(), options).future().get(), upload::Unreachable);
  CHECK(proxy->requests().size() == 3 + 2 + 2);
}

TEST_CASE_METHOD(InProcess, "tus: credentials come from a callback, before each request") {
  options.headers = [this] {
    return std::vector<upload::Header>{{"Authorization", "Bearer " + std::to_string(tokens)}};
  };
  play(R"([{"method":"PATCH", "skip":1, "token":"1", "status":401}])");
  const auto task = begin(256 * kibibyte);
  CHECK(failure_of(task.future()).value().cause() == upload::Failure::Cause::unauthorized);
  tokens = 1;
  CHECK(task.resume().get().resumed_from == 256 * kibibyte);
  CHECK(proxy->requests().back().at("authorization") == "Bearer 1");
}

TEST_CASE_METHOD(InProcess, "tus: a token that was replaced while it was refused fails nothing") {
  options.headers = [this] {
    const bool was_refused = !proxy->requests("POST").empty();
    return std::vector<upload::Header>{
        {"Authorization", was_refused ? "Bearer new" : "Bearer old"}};
  };
  play(R"([{"token":"new", "status":401}])");
  CHECK(same(file, stored(begin(mebibyte).future().get().location)));

  options.headers = [this] {
    return std::vector<upload::Header>{{"X-Token", std::to_string(++tokens)}};
  };
  CHECK(failure_of(begin(mebibyte).future()).value().cause() ==
        upload::Failure::Cause::unauthorized);
  CHECK(proxy->requests("POST").size() == 4);
}

TEST_CASE_METHOD(InProcess, "tus: a callback cannot forge a header") {
  options.headers = [] { return std::vector<upload::Header>{{"A", "secret\r\nForged: 1"}}; };
  const std::string error = thrown_by([&] { begin(mebibyte).future().get(); });
  CHECK((contains(error, "line break") && !contains(error, "secret")));
  CHECK(proxy->requests().empty());
}

TEST_CASE_METHOD(InProcess, "tus: an urgent upload has the link to itself, until it is paused") {
  const auto background = begin(mebibyte, 16 * kibibyte);
  REQUIRE(eventually([&] { return background.progress().done > 0; }));
  play(R"([{"method":"POST", "stall":0}])");  // It waits for its socket, and uses up no rate.
  const auto urgent = uploader->start(make("urgent", 10), proxy->url(), options);
  REQUIRE(eventually([&] { return proxy->requests("POST").size() == 2; }));
  const auto comes_to_a_stop = [&] {
    const int before = steps;
    return !background.future().wait_for(300ms) && steps == before;
  };
  CHECK(urgent.set_priority(Priority::high));
  CHECK(eventually(comes_to_a_stop));
  const std::uint64_t held_at = background.progress().done;
  urgent.suspend();
  CHECK(eventually([&] { return background.progress().done > held_at; }));
}

TEST_CASE_METHOD(InProcess, "tus: pausing and resuming many times holds on to nothing") {
  const auto task = begin(mebibyte, 16 * kibibyte);
  const auto cycle = [&](int times) {
    for (int i = 0; i < times; ++i) {
      task.suspend();
      scheduler.wait_idle();
      task.resume();
      scheduler.wait_idle();
    }
    return std::pair{mallinfo2().uordblks, entries_of("/proc/self/fd").size()};
  };
  REQUIRE(eventually([&] { return !proxy->requests("PATCH").empty(); }));
  const auto [bytes, files] = cycle(100);
  const auto [bytes_after, files_after] = cycle(5000);
  CHECK(bytes_after < bytes + 64 * kibibyte);
  CHECK(files_after <= files);
}
