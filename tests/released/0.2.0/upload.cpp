// Uses every public name of activo::upload, as the documentation of 0.2.0 describes it. What needs
// a server is in tus_test.cpp.
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include <activo/upload.hpp>

#include "temporary_folder.hpp"

namespace released {
namespace {

namespace upload = activo::upload;
using Cause = upload::Failure::Cause;

std::string bytes_in(const std::filesystem::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream{file}.rdbuf();
  return bytes.str();
}

bool fails_as(Cause cause, const activo::Future<upload::Receipt>& outcome) {
  try {
    outcome.get();
    return false;
  } catch (const upload::Failure& failure) {
    return failure.cause() == cause;
  }
}

// A manual scheduler, so that a test can stop between two steps.
struct Uploads {
  Uploads() {
    std::ofstream{file} << bytes;
    std::filesystem::create_directory(dest);
    std::filesystem::create_directory(state);
  }

  void drive_until(const std::function<bool()>& holds) {
    EXPECT(eventually([&] {
      scheduler.run_one();
      return holds();
    }));
  }

  activo::Future<upload::Receipt> ended(const activo::Future<upload::Receipt>& outcome) {
    drive_until([&] { return outcome.ready(); });
    return outcome;
  }

  activo::Task<upload::Receipt> begun(const upload::Options& options = {}) {
    activo::Task<upload::Receipt> task = uploader.start(file, dest, options);
    drive_until([&] { return task.progress().done > 0; });
    EXPECT(task.progress().total == bytes.size() && task.progress().done < bytes.size());
    return task;
  }

  void stop(const activo::Task<upload::Receipt>& task) {
    task.cancel();
    EXPECT_THROWS(activo::Cancelled, ended(task.future()).get());
  }

  TemporaryFolder folder;
  std::string bytes = std::string(2'000'000, 'x');  // A step moves 512 KiB at most.
  std::string file = folder / "file";
  std::string dest = folder / "dest";
  std::string state = folder / "state";
  activo::Scheduler scheduler{activo::manual};
  upload::Uploader uploader{scheduler, upload::Settings{state}};
};

void check_plain_data() {
  const upload::Options plain;
  EXPECT(plain.name.empty() && plain.priority == activo::Priority::low && plain.retries == 8);
  EXPECT(plain.chunk_size == 0 && !plain.on_note && !plain.overwrite && !plain.keep_time);
  EXPECT(!plain.headers && plain.metadata.empty() && plain.cacert.empty());
  EXPECT(plain.idle_timeout == 60s && !plain.save_state && plain.state.empty());
  const auto note = [](const std::string& /*text*/) {};
  const auto headers = [] { return std::vector<upload::Header>{{"Name", "value"}}; };
  const upload::Options given{"n",     activo::Priority::high, 1,   2,   note, true, false,
                              headers, {{"k", "v"}},           "c", 3ms, note, "s"};
  EXPECT(given.overwrite && given.metadata.at("k") == "v" && given.state == "s");
  EXPECT(given.headers().at(0).name == "Name" && given.headers().at(0).value == "value");

  const upload::Settings usual;
  EXPECT(usual.state_dir.empty() && usual.limit_rate == 0 && !usual.remember_finished);
  const upload::Receipt receipt{"there", 1, 2, 3, true};
  EXPECT(receipt.size == 1 && receipt.resumed_from == 2 && receipt.sent == 3 && receipt.was_there);

  static_assert(std::is_base_of_v<std::runtime_error, upload::Failure>);
  for (const Cause cause : {Cause::transient, Cause::unauthorized, Cause::busy, Cause::name_taken,
                            Cause::untrusted, Cause::stuck}) {
    const upload::Failure failure{cause, "text"};
    EXPECT(failure.cause() == cause && failure.retry_after() == 0s);
  }
  EXPECT(upload::Failure{Cause::transient, "text", 5s}.retry_after() == 5s);
}

void check_checks() {
  const Uploads run;
  upload::check_file(run.file);
  upload::check_destination(run.dest);
  upload::check_options({"folder/name"});
  EXPECT_THROWS(std::exception, upload::check_file(run.dest));
  EXPECT_THROWS(std::exception, upload::check_destination(run.file));
  EXPECT_THROWS(std::exception, upload::check_options({"../outside"}));
}

void check_arriving() {
  Uploads run;
  const upload::Receipt first = run.ended(run.uploader.start(run.file, run.dest).future()).get();
  EXPECT(first.location == run.dest + "/file" && bytes_in(first.location) == run.bytes);
  EXPECT(first.size == 2'000'000 && first.sent == first.size && first.resumed_from == 0);
  const std::uint64_t sent = upload::Uploader{run.uploader}.bytes_sent();
  EXPECT(sent == first.size && !first.was_there && std::filesystem::is_empty(run.state));
  EXPECT(run.ended(run.uploader.start(run.file, run.dest).future()).get().was_there);
  EXPECT(run.ended(run.uploader.start(run.folder / "missing", run.dest).future()).error());

  upload::Options options;
  options.name = "deep/down/name";
  options.keep_time = true;
  const std::string copy = run.dest + "/deep/down/name";
  std::filesystem::last_write_time(run.file, std::filesystem::last_write_time(run.file) - 24h);
  const auto send = [&] {
    return run.ended(run.uploader.start(run.file, run.dest, options).future());
  };
  EXPECT(send().get().location == copy);
  EXPECT(std::filesystem::last_write_time(copy) == std::filesystem::last_write_time(run.file));
  std::ofstream{copy} << "different";
  EXPECT(fails_as(Cause::name_taken, send()));
  options.overwrite = true;
  EXPECT(!send().error() && bytes_in(copy) == run.bytes);
}

void check_stopping() {
  Uploads run;
  const activo::Task<upload::Receipt> task = run.begun();
  task.suspend();
  EXPECT(fails_as(Cause::busy, run.ended(run.uploader.start(run.file, run.dest).future())));
  run.stop(task);
  EXPECT(run.uploader.discard(run.file, run.dest) && !run.uploader.discard(run.file, run.dest, {}));
  EXPECT(std::filesystem::is_empty(run.dest) && std::filesystem::is_empty(run.state));

  int notes = 0;
  upload::Options options;
  options.on_note = [&](const std::string& /*text*/) { ++notes; };
  const activo::Task<upload::Receipt> again = run.begun(options);
  run.stop(again);
  const upload::Receipt receipt = run.ended(again.resume()).get();
  EXPECT(receipt.resumed_from > 0 && receipt.resumed_from + receipt.sent == receipt.size);
  EXPECT(notes > 0 && bytes_in(receipt.location) == run.bytes);
}

void check_keeping_state() {
  std::string saved;
  Uploads run;
  upload::Options options;
  options.save_state = [&](const std::string& state) { saved = state; };
  run.stop(run.begun(options));
  EXPECT(std::filesystem::is_empty(run.state));
  options.state = saved;
  EXPECT(run.ended(run.uploader.start(run.file, run.dest, options).future()).get().resumed_from >
         0);

  const upload::Uploader batch{run.scheduler, {run.state, std::uint64_t{1} << 40U, true}};
  run.ended(batch.start(run.file, run.dest, {"second"}).future()).get();
  EXPECT(!std::filesystem::is_empty(run.state));
  batch.forget_finished();
  EXPECT(std::filesystem::is_empty(run.state));
}

void check_default_state_dir() {
  const TemporaryFolder folder;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs yet.
  setenv("XDG_STATE_HOME", (folder / "xdg").c_str(), 1);
  const std::filesystem::path usual = upload::default_state_dir();
  EXPECT(usual == folder / "xdg/activo-upload");

  std::ofstream{folder / "file"} << "bytes";
  activo::Scheduler scheduler;
  const upload::Uploader uploader{scheduler};
  EXPECT(uploader.start(folder / "file", folder / "", {"copy"}).future().get().sent == 5);
}

}  // namespace
}  // namespace released

int main() {
  released::check_default_state_dir();
  released::check_plain_data();
  released::check_checks();
  released::check_arriving();
  released::check_stopping();
  released::check_keeping_state();
}
