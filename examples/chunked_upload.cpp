// Uploads a file piece by piece in the background, while urgent calls stay quick.
//
//   chunked_upload [FILE]
//
// One worker thread does everything. The upload is a low-priority task, and each of its steps is a
// message, so a high-priority call waits for one step at most. On the way, the upload is cancelled
// and resumed, and then fails and is resumed again. In this example, an upload is only a copy to a
// temporary file.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <activo/activo.hpp>

namespace fs = std::filesystem;
using namespace std::chrono_literals;

namespace {

constexpr std::uint64_t chunks = 240;

// A stand-in for a server. It is slow, and it drops the connection once.
class Server {
 public:
  explicit Server(const fs::path& path) : file_(path, std::ios::binary) {
    file_.exceptions(std::ios::failbit | std::ios::badbit);
  }

  void receive(std::uint64_t chunk, const std::string& bytes) {
    if (chunk == chunks * 2 / 3 && !std::exchange(has_dropped_, true)) {
      throw std::runtime_error{"the connection was lost"};
    }
    std::this_thread::sleep_for(1ms);
    file_ << bytes << std::flush;
    ++times_received_.at(chunk);
  }

  bool got_each_chunk_once() const { return times_received_ == std::vector<int>(chunks, 1); }

 private:
  std::ofstream file_;
  std::vector<int> times_received_ = std::vector<int>(chunks);
  bool has_dropped_ = false;
};

// The long job, whose result is the number of bytes sent. It needs only `next_`, the number of the
// next chunk, to go on after a cancel or a failure.
class Upload : public activo::Servant<std::uint64_t> {
 public:
  Upload(const fs::path& path, Server& server)
      : file_(path, std::ios::binary), size_(fs::file_size(path)), server_(server) {
    if (!file_) throw std::runtime_error{"cannot read " + path.string()};
    file_.exceptions(std::ios::failbit | std::ios::badbit);
  }

  activo::Step<std::uint64_t> invoke(activo::StepContext& step) override {
    std::string bytes(start_of(next_ + 1) - start_of(next_), '\0');
    file_.seekg(static_cast<std::streamoff>(start_of(next_)));
    file_.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    server_.receive(next_, bytes);  // If this throws, `next_` stays and the task fails.
    step.report(++next_, chunks);
    if (next_ < chunks) return activo::more();
    return activo::done(size_);
  }

  void cancelled() noexcept override { std::cout << "cancelled after chunk " << next_ << '\n'; }

 private:
  std::uint64_t start_of(std::uint64_t chunk) const { return size_ * chunk / chunks; }

  std::ifstream file_;
  std::uint64_t size_;
  Server& server_;
  std::uint64_t next_ = 0;
};

// The urgent work, on the same worker. It notes how long each call had to wait.
struct Dashboard {
  void ping(activo::Clock::time_point sent) { waits.push_back(activo::Clock::now() - sent); }
  std::vector<activo::Clock::duration> waits;
};

// Makes urgent calls until the upload's current run has ended.
void ping_until(const activo::Future<std::uint64_t>& run, const activo::Proxy<Dashboard>& board) {
  do {
    board.call(activo::with(activo::Priority::high), &Dashboard::ping, activo::Clock::now()).get();
  } while (!run.wait_for(1700us));
}

void print_waits(std::vector<activo::Clock::duration> waits) {
  std::sort(waits.begin(), waits.end());
  std::cout << waits.size() << " urgent calls waited " << waits[waits.size() / 2] / 1us
            << " us (median) and " << waits.back() / 1us << " us at most\n";
}

bool same_bytes(const fs::path& a, const fs::path& b) {
  std::ifstream first{a, std::ios::binary};
  std::ifstream second{b, std::ios::binary};
  using Bytes = std::istreambuf_iterator<char>;
  return std::equal(Bytes{first}, Bytes{}, Bytes{second}, Bytes{});
}

bool upload(const fs::path& source, const fs::path& destination) {
  Server server{destination};
  // Under PriorityAndLIFO, a busy task stays ahead of all other calls of its own priority. So the
  // task gets a low priority, and all other calls run between its steps.
  activo::Scheduler scheduler{1, activo::PriorityAndLIFO{}};
  const auto dashboard = activo::make_active<Dashboard>(scheduler);

  // The task starts suspended, so that the progress handler is in place for the first step.
  const activo::Task<std::uint64_t> task =
      activo::start(scheduler, activo::with(activo::Priority::low, activo::suspended),
                    std::make_unique<Upload>(source, server));
  task.on_progress([run = task.future()](activo::Progress progress) {
    if (progress.done == progress.total / 3) run.cancel();  // As a user's button would.
  });
  std::cout << "uploading " << source.string() << " in " << chunks << " chunks\n";
  ping_until(task.resume(), dashboard);

  std::cout << "resuming\n";
  ping_until(task.resume(), dashboard);
  try {
    task.future().get();
  } catch (const std::runtime_error& error) {
    std::cout << "failed after chunk " << task.progress().done << ": " << error.what() << '\n';
  }

  std::cout << "resuming\n";
  ping_until(task.resume(), dashboard);
  std::cout << "finished: " << task.future().get() << " bytes\n";

  print_waits(dashboard.call(&Dashboard::waits).get());
  const bool same = same_bytes(source, destination);
  const bool once = server.got_each_chunk_once();
  std::cout << "the bytes match: " << (same ? "yes" : "NO") << '\n'
            << "no chunk went twice: " << (once ? "yes" : "NO") << '\n';
  return same && once;
}

fs::path make_sample(const fs::path& path) {
  std::ofstream file{path, std::ios::binary};
  for (int line = 0; line < 1'000'000; ++line) file << line << '\n';
  return path;
}

}  // namespace

int main(int argc, char** argv) {
  const fs::path folder =
      fs::temp_directory_path() / ("activo-demo-" + std::to_string(std::random_device{}()));
  bool good = false;
  try {
    fs::create_directory(folder);
    good = upload(argc > 1 ? argv[1] : make_sample(folder / "sample"), folder / "uploaded");
  } catch (const std::exception& error) {
    std::cerr << "chunked_upload: " << error.what() << '\n';
  }
  fs::remove_all(folder);
  return good ? 0 : 1;
}
