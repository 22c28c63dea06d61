// <activo/upload.hpp>, with a folder as the destination.
#include <activo/upload.hpp>

#include "folder_fixture.hpp"
#include "upload_library/precedence.hpp"

namespace {

struct InApplication : ToFolder {
  // It would take a minute. Returns once it is under way.
  Task<upload::Receipt> begin_slow(const upload::Options& options = {}) {
    auto task = upload::Uploader{scheduler, {state, 32 * kibibyte}}.start(file, dest, options);
    REQUIRE(eventually([&] { return task.progress().done > 0; }));
    return task;
  }

  std::string error_of(const upload::Options& options) const {
    return thrown_by([&] { uploader.start(file, dest, options).future().get(); });
  }

  Scheduler scheduler{2};
  upload::Uploader uploader{scheduler, {state}};
};

}  // namespace

TEST_CASE_METHOD(InApplication, "library: a cancelled upload is free for others, or to discard") {
  const auto task = begin_slow();
  CHECK(contains(error_of({}), "another run"));
  task.cancel();
  CHECK_THROWS_AS(task.future().get(), Cancelled);
  SECTION("another task") {
    const std::uintmax_t kept = partial_size();
    CHECK(uploader.start(file, dest).future().get().resumed_from == kept);
    CHECK(task.resume().get().was_there);
    check_arrived();
  }
  SECTION("discard") {
    CHECK(uploader.discard(file, dest));
    CHECK((entries_of(dest).empty() && entries_of(state).empty()));
    CHECK(!uploader.discard(file, dest));
  }
}

TEST_CASE_METHOD(InApplication, "library: progress does not go back after a cancel and a resume") {
  scheduler.suspend();
  const auto task = uploader.start(file, dest);
  std::vector<std::uint64_t> shown;
  bool cancels = true;
  task.on_progress([&](Progress now) {
    shown.push_back(now.done);
    if (now.done >= 3 * now.total / 4 && std::exchange(cancels, false)) task.cancel();
  });
  scheduler.resume();
  CHECK_THROWS_AS(task.future().get(), Cancelled);
  CHECK(task.resume().get().resumed_from > mebibyte);
  CHECK(std::is_sorted(shown.begin(), shown.end()));
}

TEST_CASE_METHOD(InApplication, "library: the application may store the state itself") {
  upload::Options options;
  std::string saved;
  options.save_state = [&](const std::string& bytes) { saved = bytes; };
  const auto task = begin_slow(options);
  task.cancel();
  task.future().wait();
  options.state = saved;
  const std::uintmax_t kept = partial_size();
  CHECK(uploader.start(file, dest, options).future().get().resumed_from == kept);
  CHECK(!fs::exists(state));
}

TEST_CASE_METHOD(InApplication,
                 "library: a name may hold folders, but cannot leave the destination") {
  upload::Options options;
  for (const char* const name : {"..", "../x", "a/../../x", "/x", "a/", "a//b", ".", "a/."}) {
    options.name = name;
    CHECK(contains(error_of(options), "relative path"));
  }
  options.name = "a/b/c";
  CHECK(uploader.start(file, dest, options).future().get().location == dest + "/a/b/c");
  CHECK(same(file, dest + "/a/b/c"));
}

TEST_CASE_METHOD(InApplication, "library: a failure has a cause to act on, and names no flag") {
  write_file(arrived, "theirs");
  try {
    uploader.start(file, dest).future().get();
    FAIL("it did not fail");
  } catch (const upload::Failure& failure) {
    CHECK(failure.cause() == upload::Failure::Cause::name_taken);
    CHECK(!contains(failure.what(), " --"));
  }
}

TEST_CASE_METHOD(InApplication, "library: many uploads at once arrive, and are all counted") {
  std::vector<Future<upload::Receipt>> all;
  std::uint64_t total = 0;
  for (unsigned i = 0; i < 100; ++i) {
    const std::size_t size = i % 10 == 0 ? 600 * kibibyte : i;
    all.push_back(uploader.start(make(std::to_string(i), size, i), dest).future());
    total += size;
  }
  for (std::size_t i = 0; i < all.size(); ++i)
    CHECK(same(scratch / std::to_string(i), all[i].get().location));
  CHECK(uploader.bytes_sent() == total);
  CHECK((entries_of(dest).size() == all.size() && entries_of(state).empty()));
}

TEST_CASE_METHOD(InApplication,
                 "library: forget_finished spares a file that has been started again") {
  const upload::Uploader batch{scheduler, {state, 0, true}};
  batch.start(file, dest).future().get();
  CHECK(!state_file().empty());
  fs::remove(arrived);
  const auto again = begin_slow();
  if (GENERATE(false, true)) {
    again.cancel();
    again.future().wait();
  }
  batch.forget_finished();
  CHECK(!state_file().empty());
}

TEST_CASE("library: a step that was under way does not take the link from a more urgent upload") {
  upload::detail::Precedence precedence;
  const Promise<void> socket;
  precedence.claim(Priority::high, Clock::now(), socket.future());
  precedence.claim(Priority::low, Clock::now());
  CHECK(precedence.must_yield(Priority::low, Clock::now() + 1h));
  socket.set_value();
  CHECK(!precedence.must_yield(Priority::low, Clock::now() + 1h));
}
