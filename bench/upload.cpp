// How long an urgent call waits behind a real upload to a folder, and how long that upload's steps
// take.
#include "upload_library/upload.hpp"

#include <unistd.h>

#include <fstream>
#include <numeric>

#include "harness.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;
namespace upload = activo::upload;

Figures urgent_behind_upload() {
  const fs::path folder = fs::temp_directory_path() / ("activo-bench-" + std::to_string(getpid()));
  fs::create_directories(folder / "to");
  const std::string piece(std::size_t{1024} * 1024, 'x');
  std::ofstream file{folder / "file", std::ios::binary};
  for (long i = 0; i < scaled(512); ++i) file << piece;
  file.close();

  std::vector<double> steps;
  std::vector<double> waits;
  {
    // The servant itself, and not Uploader::start(), so that each step can be timed.
    upload::detail::Upload servant{
        std::make_shared<upload::detail::Services>(upload::Settings{folder / "state"}),
        {folder / "file", folder / "to", {}}};
    activo::Scheduler scheduler;
    const auto status = activo::make_active<int>(scheduler);
    const auto timed_step = [&](int&, activo::StepContext& context) {
      activo::Step<upload::Receipt> step = activo::more();
      steps.push_back(nanoseconds_for([&] { step = servant.invoke(context); }));
      return step;
    };
    const auto uploaded = status.start(activo::with(activo::Priority::low), timed_step).future();
    while (!uploaded.wait_for(300us)) {
      const auto sent = Clock::now();
      const auto waited = [sent](int&) { return (Clock::now() - sent) / 1.0ns; };
      waits.push_back(
          static_cast<double>(status.call(activo::with(activo::Priority::high), waited).get()));
    }
    check(uploaded.get().sent == fs::file_size(folder / "file"));
  }
  fs::remove_all(folder);
  // A call is likelier to meet a long step, so each step counts by its length.
  std::sort(steps.begin(), steps.end());
  double rest = std::accumulate(steps.begin(), steps.end(), 0.0) / 100;
  while ((rest -= steps.back()) > 0) steps.pop_back();
  return {{"value", percentile(waits, 99)}, {"step", steps.back()}};
}

const bool added = add("urgent_upload/activo", urgent_behind_upload);

}  // namespace
}  // namespace bench
