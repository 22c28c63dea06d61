// Fuzzes all that the project parses by itself. The first byte of an input picks the parser. An
// exception that a parser does not document ends the program, as a broken promise does.
#include <algorithm>
#include <array>
#include <iostream>
#include <set>

#include <activo/mq/detail/client/head.hpp>

#include "headers.hpp"
#include "library/services.hpp"
#include "sizes.hpp"
#include "support/process.hpp"
#include "text_file.hpp"

#define PROMISE(...) ((__VA_ARGS__) ? void() : broken(#__VA_ARGS__))

namespace {

using namespace activo::upload::detail;
using namespace tool;
using activo::upload::Failure;

constexpr std::size_t npos = std::string::npos;

[[noreturn]] void broken(const char* promise) {
  std::cerr << "broken promise: " << promise << '\n';
  std::abort();
}

bool starts_with(const std::string& text, const std::string& start) {
  return text.rfind(start, 0) == 0;
}

Words split(const std::string& text, char separator) {
  std::istringstream stream{text};
  Words parts;
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

struct Files {
  Files() { fs::create_directory(scratch / "dest"); }

  std::string make(const std::string& name, const std::string& content) const {
    fs::remove(scratch / name);  // Truncating would make some file systems wait for the disk.
    write_file(scratch / name, content);
    return scratch / name;
  }

  Scratch scratch;
  std::string bytes = random_bytes(5000);
  Source source{make("source", bytes)};
};

const Files& files() {
  static const Files made;
  return made;
}

// A '$' in the state stands for the source's version, which the fuzzer could not guess.
struct MemoryJournal final : Journal {
  explicit MemoryJournal(std::string text) {
    if (const std::size_t at = text.find('$'); at != npos)
      text.replace(at, 1, files().source.version());
    if (!text.empty()) state = std::move(text);
  }

  void finish(const Checkpoint& /*last*/) override { state.reset(); }
  std::optional<std::string> read() override { return state; }
  void write(const std::string& bytes) override { state = bytes; }

  std::optional<std::string> state;
};

void fuzz_size(const std::string& text) {
  std::uint64_t size = 0;
  try {
    size = parse_size(text);
  } catch (const std::invalid_argument&) {
    return;
  }
  PROMISE(size >= 1 && size <= std::uint64_t{1} << 60U);
  PROMISE(parse_size(std::to_string(size)) == size);
  if (size >= std::uint64_t{1} << 50U) return;  // Larger units are shown, but not read.
  const std::uint64_t shown = parse_size(format_size(static_cast<double>(size)));
  PROMISE(std::max(shown, size) - std::min(shown, size) <= size / 20 + 1);
}

void check_headers(const std::string& argument) {
  std::vector<Header> headers;
  try {
    headers = parse_headers(argument);
  } catch (const std::invalid_argument&) {
    return;
  }
  for (const auto& [name, value] : headers) {
    PROMISE(!name.empty() && name.find_first_of(": \t") == npos);
    PROMISE((name + value).find_first_of(std::string{"\r\n\0", 3}) == npos);
    PROMISE(lower_case(name) != "upload-offset" && lower_case(name) != "content-length");
    const Header again = parse_headers(name + ": " + value).at(0);
    PROMISE(again.name == name && again.value == value);
  }
}

// No name is empty, and no byte of one is lost or made up.
void check_list(const std::string& path, std::string text, bool ends_with_null) {
  std::string joined;
  try {
    for (const std::string& name : read_file_list(path, ends_with_null)) {
      PROMISE(!name.empty() && name.find('\0') == npos);
      joined += name;
    }
  } catch (const std::invalid_argument&) {
    return;
  }
  if (starts_with(text, "\xef\xbb\xbf")) text.erase(0, 3);
  const auto without_blanks = [](std::string bytes) {
    const auto is_blank = [](char c) { return c == '\0' || trimmed({c}).empty(); };
    bytes.erase(std::remove_if(bytes.begin(), bytes.end(), is_blank), bytes.end());
    return bytes;
  };
  PROMISE(without_blanks(joined) == without_blanks(text));
}

void fuzz_headers(const std::string& text) {
  const std::string path = files().make("headers", text);
  check_headers('@' + path);
  for (const bool ends_with_null : {false, true}) check_list(path, text, ends_with_null);
  if (!starts_with(text, "@")) check_headers(text);
  try {
    const auto [key, value] = parse_metadata(text);
    PROMISE(key + '=' + value == text && key == printable(key) && key.find_first_of(" ,") == npos);
  } catch (const std::invalid_argument&) {
    return;
  }
}

// Whatever the state says of a partial file, the right bytes arrive.
void resume_to_folder(Journal& journal) {
  const Source& source = files().source;
  Job job{files().scratch / "source", files().scratch / "dest", {}};
  job.options.overwrite = true;
  Services services{{}};
  Folder folder{job, services.syncer, services.pace};
  fs::remove(files().scratch / "dest/source");
  files().make("dest/.activo-" + folder.key() + ".part", files().bytes.substr(0, 3000));
  const auto target = folder.open({job, source, journal});
  for (Advance advance; !advance.finished;) {
    advance = target->advance(source.size());
    PROMISE(advance.confirmed <= source.size());
    if (advance.wait) advance.wait->wait();
  }
  PROMISE(read_file(target->receipt().location) == files().bytes);
}

void fuzz_state(const std::string& text) {
  MemoryJournal journal{text};
  bool told = false;
  const auto notify = [&](const std::string&) { told = true; };
  std::optional<Checkpoint> loaded;
  try {
    loaded = journal.load(notify);
  } catch (const std::runtime_error& error) {
    PROMISE(std::string{error.what()}.find("newer release") != npos);
    return;
  }
  PROMISE(told == (journal.state && !loaded));
  if (!loaded) return;
  journal.save(*loaded);
  const Checkpoint again = journal.load(notify).value();
  PROMISE(again.source_version == loaded->source_version && again.offset == loaded->offset &&
          again.url == loaded->url && again.sent == loaded->sent &&
          again.cookies == loaded->cookies && again.has_arrived == loaded->has_arrived &&
          again.permissions == loaded->permissions);
  // That takes syncs, so each offset is tried once.
  static std::set<std::uint64_t> tried;
  if (again.source_version == files().source.version() && tried.insert(again.offset).second) {
    resume_to_folder(journal);
  }
}

// No request leaves this process, so the host need not exist.
constexpr const char* origin = "https://tus.invalid/";

constexpr std::uint64_t chunk_size = 2048;

void check_discreet(const std::string& message) {
  PROMISE(message.find("hush") == npos && message.find("key-1234567890-mum") == npos);
}

// A number as the server wrote it, but for leading zeros.
bool states(const Response& response, std::uint64_t offset) {
  const std::string text = response.header("upload-offset");
  const std::string digits = std::to_string(offset);
  if (response.status / 100 != 2) return false;
  return text.size() >= digits.size() &&
         text == std::string(text.size() - digits.size(), '0') + digits;
}

// Lines of heads and bodies, where '|' parts the stored state and the answers. They repeat for
// ever.
void fuzz_tus(const std::string& text) {
  const Words parts = split(text, '|');
  if (parts.size() < 2) return;
  std::vector<Response> answers(parts.size() - 1);
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const std::string& part = parts[i + 1];
    const std::size_t blank = std::min(part.find("\n\n"), part.size());
    for (const std::string& line : split("HTTP/1.1 " + part.substr(0, blank), '\n'))
      answers[i].add_line(line);
    answers[i].body = part.substr(blank);
  }

  const Source& source = files().source;
  TusEndpoint endpoint{std::string{origin} + "f\xc3\xbcr/"};
  endpoint.set_headers({{"Authorization", "Bearer hush-hush"},
                        {"X-Client", "hush"},
                        {"X-Key", "key-1234567890-mum"}});
  MemoryJournal journal{parts[0]};
  Job job{"source", "", {}};
  job.options.chunk_size = chunk_size;
  job.options.on_note = check_discreet;
  ServerFacts server;
  try {
    TusConversation conversation{endpoint, server, {job, source, journal}};
    bool confirmed = false;  // Whether the last answer gave the offset.
    int retries = 8;
    for (std::size_t turn = 0; !conversation.finish(); ++turn) {
      PROMISE(turn < 100 * answers.size());
      std::optional<Request> next;
      for (int asked = 0; !next; ++asked) {
        PROMISE(asked < 3);
        next = conversation.next_request();
      }
      const Request& request = *next;
      PROMISE(starts_with(request.url, "https://") && request.url == printable(request.url));
      if (request.headers.at(0).name == "Authorization") {
        const std::string url = lower_case(request.url);
        PROMISE(starts_with(url, origin) || starts_with(url, "https://tus.invalid:443/"));
      }
      if (request.method == "PATCH") {
        PROMISE(confirmed && request.body_size > 0 && request.body_size <= chunk_size);
        PROMISE(conversation.offset() + request.body_size <= source.size());
        std::string body(request.body_size, '\0');
        request.read_body(0, body.data(), body.size());
      }
      const Response& answer = answers[turn % answers.size()];
      try {
        conversation.hear(answer);
      } catch (const Failure& error) {
        if (error.cause() != Cause::transient || retries-- == 0) throw;
        check_discreet(error.what());
      }
      confirmed = request.method == "POST" ? conversation.offset() == 0
                                           : states(answer, conversation.offset());
      if (request.method == "POST" && !conversation.url().empty()) {
        const TusConversation next_run{endpoint, server, {job, source, journal}};
        PROMISE(next_run.url() == conversation.url());
      }
    }
    PROMISE(confirmed && conversation.offset() == source.size() && !journal.state);
    conversation.announce_expiry();
  } catch (const std::runtime_error& error) {
    check_discreet(error.what());
  }
}

void fuzz_message(const std::string& text) {
  namespace mq = activo::mq;
  const auto check_round_trip = [](const mq::Message& message) {
    const auto fields = [](const mq::Message& m) {
      return std::tie(m.priority, m.delay, m.time_to_live, m.id, m.session, m.reply_to,
                      m.correlation_id, m.properties);
    };
    mq::Message again;
    PROMISE(mq::detail::decode_head(mq::detail::encode_head(message), again));
    PROMISE(fields(again) == fields(message));
  };
  mq::Message made{{}, text};
  for (const std::string& part : split(text, '|'))
    made.properties[std::exchange(made.session, part)] = part;
  check_round_trip(made);
  if (mq::detail::decode_head(text, made)) check_round_trip(made);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // In this order, the digits from '0' pick them.
  constexpr std::array parsers{fuzz_size, fuzz_headers, fuzz_state, fuzz_tus, fuzz_message};
  if (size > 0)
    parsers.at(static_cast<std::uint8_t>(data[0] - '0') % parsers.size())({data + 1, data + size});
  return 0;
}
