// The state that an upload resumes from, and the answers of a tus server.
#include <algorithm>
#include <set>
#include <tuple>

#include "fuzz/fuzz.hpp"

namespace fuzz {
namespace {

using namespace activo::upload::detail;
using activo::upload::Failure;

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

// No request leaves this process, so the host need not exist.
constexpr const char* origin = "https://tus.invalid/";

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

}  // namespace

void state(const std::string& text) {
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
          again.permissions == loaded->permissions && again.metadata == loaded->metadata &&
          again.copy_version == loaded->copy_version &&
          again.is_unconfirmed == loaded->is_unconfirmed);
  // Resuming syncs files, which is slow, so each kind of state is tried once.
  static std::set<std::tuple<std::uint64_t, bool, std::optional<std::uint64_t>>> tried;
  if (again.source_version == files().source.version() &&
      tried.emplace(again.offset, again.has_arrived, again.permissions).second) {
    resume_to_folder(journal);
  }
}

// Lines of heads and bodies, where '|' parts the stored state and the answers. They repeat for
// ever.
void tus(const std::string& text) {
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
  MemoryJournal journal{parts[0] == "new" ? "" : parts[0]};
  Job job{"source", "", {}};
  // With the state "new" there is none, and the file is one chunk, so that it may go with its POST.
  job.options.chunk_size = parts[0] == "new" ? source.size() : 2048;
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
      if (request.method == "PATCH") PROMISE(confirmed && request.body_size > 0);
      if (request.method == "POST") PROMISE(request.body_size < source.size());
      if (request.body_size > 0) {
        PROMISE(request.body_size <= job.options.chunk_size);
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
      const bool was_empty_post = request.method == "POST" && request.body_size == 0;
      confirmed =
          was_empty_post ? conversation.offset() == 0 : states(answer, conversation.offset());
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

}  // namespace fuzz
