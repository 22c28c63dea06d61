// A file on tmpfs is written through a memory mapping, which leaves its times as they were.
#include <sys/mman.h>

#include "tus_fixture.hpp"

namespace {

struct Mapped : ToServer {
  Mapped() {
    file = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(descriptor);
    fs::resize_file(file, mebibyte);
    bytes = static_cast<char*>(
        mmap(nullptr, mebibyte, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0));
    std::memset(bytes, '1', mebibyte);
  }
  Mapped(const Mapped&) = delete;
  Mapped& operator=(const Mapped&) = delete;
  ~Mapped() {
    munmap(bytes, mebibyte);
    close(descriptor);
  }

  int descriptor = memfd_create("source", MFD_CLOEXEC);
  char* bytes = nullptr;
};

}  // namespace

TEST_CASE_METHOD(Mapped, "tus: a write through a mapping on tmpfs is caught before the last byte") {
  play(R"([{"method":"PATCH", "skip":1, "times":1, "hold":true}])");
  Process process{command(upload())};
  REQUIRE(eventually([&] { return proxy->requests("PATCH").size() == 2; }));
  const std::string there = stored(Json::parse(read_file(state_file())).at("url"));
  SECTION("to both ends") { bytes[0] = bytes[mebibyte - 1] = '2'; }
  SECTION("only to what has been sent") { bytes[0] = '2'; }
  play("[]");
  CHECK_OUTCOME(process.wait(), 1, "changed during the upload");
  CHECK(fs::file_size(there) < mebibyte);
  check_arrived(run(upload()), "starting anew");
}

TEST_CASE_METHOD(Mapped, "tus: such a write is noticed between runs too") {
  begin_and_stall()->kill(SIGKILL);
  play("[]");
  const bool is_written = GENERATE(false, true);
  if (is_written) bytes[0] = bytes[mebibyte - 1] = '2';
  check_arrived(run(upload()), is_written ? "starting anew" : "resuming at");
}
