// Uses every public name that 0.3.0 adds to activo::upload. What needs a server is in tus_test.cpp.
#include <filesystem>
#include <fstream>
#include <string>
#include <type_traits>

#include <activo/upload.hpp>

#include "../0.2.0/temporary_folder.hpp"

namespace released::v0_3 {
namespace {

namespace upload = activo::upload;
using Cause = upload::Failure::Cause;

void check_new_names() {
  static_assert(std::is_base_of_v<upload::Failure, upload::Unreachable>);
  static_assert(static_cast<int>(Cause::no_room) == static_cast<int>(Cause::stuck) + 1);
  const upload::Unreachable away{"away", 7s};
  EXPECT(away.cause() == Cause::transient && away.retry_after() == 7s);
  EXPECT(std::string{away.what()} == "away" && upload::Unreachable{""}.retry_after() == 0s);
  EXPECT(upload::Receipt{}.confirmed && !upload::Receipt{"", 0, 0, 0, true, false}.confirmed);
  EXPECT(!upload::Settings{}.keep_records && upload::Settings{"", 0, false, true}.keep_records);
}

void check_records() {
  const TemporaryFolder folder;
  std::ofstream{folder / "file"} << std::string(600'000, 'x');
  std::filesystem::create_directory(folder / "dest");
  upload::Settings settings{folder / "state"};
  settings.keep_records = true;
  activo::Scheduler scheduler;
  const auto send = [&] {
    const upload::Uploader uploader{scheduler, settings};
    return uploader.start(folder / "file", folder / "dest").future().get();
  };
  const upload::Receipt first = send();
  EXPECT(first.confirmed && !first.was_there);
  EXPECT(!std::filesystem::is_empty(folder / "state/records"));
  const upload::Receipt again = send();
  EXPECT(again.confirmed && again.was_there && again.sent == 0 && again.location == first.location);

  std::filesystem::remove(first.location);
  EXPECT(send().sent == 600'000);
}

}  // namespace
}  // namespace released::v0_3

int main() {
  released::v0_3::check_new_names();
  released::v0_3::check_records();
}
