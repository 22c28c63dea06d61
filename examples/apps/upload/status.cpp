#include "status.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "json.hpp"

namespace tool {
namespace {

using namespace std::chrono_literals;

std::string format_time(double seconds) {
  const auto whole = static_cast<long>(std::min(seconds + 0.5, 1e9));
  std::ostringstream text;
  text << std::setfill('0');
  if (whole >= 3600) text << whole / 3600 << ':' << std::setw(2);
  text << whole / 60 % 60 << ':' << std::setw(2) << whole % 60;
  return text.str();
}

std::size_t columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// Cuts `text` to at most `room` bytes, which never take more than `room` columns. It does not split
// a UTF-8 character.
std::string shorten(std::string text, std::size_t room) {
  if (text.size() <= room) return text;
  while (room > 0 && (static_cast<unsigned char>(text[room]) & 0xc0U) == 0x80) --room;
  text.resize(room);
  return text;
}

}  // namespace

Status::Status(const Options& options) : options_(options), samples_{{activo::Clock::now(), 0}} {}

bool Status::is_terminal() { return isatty(STDERR_FILENO) == 1; }

void Status::draw(const Picture& picture) {
  if (options_.quiet) return;
  const auto done = static_cast<double>(picture.bytes.done);
  const auto total = static_cast<double>(picture.bytes.total);
  const double share = total > 0 ? done / total : 0;
  const double rate = measure_rate(picture.sent);
  const auto [number, files] = picture.files;
  const std::string count =
      files > 1 ? "file " + std::to_string(number) + " of " + std::to_string(files) + ", " : "";
  const std::string amount =
      std::to_string(static_cast<int>(share * 100)) + "% of " + format_size(total);
  std::string speed = ", " + format_size(rate) + "/s";
  std::string left = rate > 0 ? ", " + format_time((total - done) / rate) + " left" : "";
  if (picture.is_paused) {
    speed.clear();
    left = ", paused";
    samples_ = {samples_.back()};  // The pause must not count towards the later rate.
  }
  const std::string name = printable(picture.name);
  std::string line = count + name + ": " + amount + speed + left;
  if (!is_terminal()) {
    std::cerr << line + '\n';
    return;
  }
  // The name and the bar share the room that the figures usually leave, so that the bar does not
  // jump about. In a narrow terminal the name and the bar are left out first, and then the speed.
  constexpr std::size_t usual_figures = 44;
  const std::size_t width = columns() - 1;
  const std::size_t room = width - std::min(width, count.size() + usual_figures);
  const std::size_t length = room / 3;
  const auto filled = static_cast<std::size_t>(share * static_cast<double>(length));
  const std::string bar = std::string(filled, '#') + std::string(length - filled, '-');
  line = count + shorten(name, room - length) + " [" + bar + "] " + amount + speed + left;
  if (length < 4 || line.size() > width) line = count + amount + speed + left;
  if (line.size() > width) line = count + amount + left;
  std::cerr << '\r' + shorten(line, width) + "\x1b[K";
  has_bar_ = true;
}

void Status::note(const std::string& text) {
  if (!options_.quiet) error(text);
}

void Status::error(const std::string& text) {
  erase_bar();
  std::cerr << "activo-upload: " + printable(text) + '\n';
}

bool Status::finished(const std::vector<Arrival>& arrivals) {
  erase_bar();
  std::string lines;
  for (const auto& [file, receipt] : arrivals)
    lines += (options_.json ? json_of(file, receipt) : receipt.location) + '\n';
  if (std::cout << lines << std::flush) return true;
  for (const auto& [file, receipt] : arrivals)
    error(file + ": it arrived at " + receipt.location + ", but stdout cannot be written");
  return false;
}

void Status::erase_bar() {
  if (std::exchange(has_bar_, false)) std::cerr << "\r\x1b[K";
}

// Returns the bytes a second over the last few seconds.
double Status::measure_rate(std::uint64_t sent) {
  const auto now = activo::Clock::now();
  while (samples_.size() > 1 && now - samples_.front().first > 3s) samples_.pop_front();
  const auto [then, total_then] = samples_.front();
  samples_.emplace_back(now, sent);
  const std::chrono::duration<double> span = now - then;
  return span > 0s ? static_cast<double>(sent - total_then) / span.count() : 0;
}

}  // namespace tool
