// qt_uploader [--limit-rate KIB] [FILE...] DEST. Run the same command again to resume.
#include <QApplication>
#include <QCommandLineParser>
#include <csignal>

#include "window.hpp"

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);  // A broken connection is an error, and must not end the program.
  const QApplication application{argc, argv};
  QCommandLineParser parser;
  parser.addHelpOption();
  parser.addOption({"limit-rate", "KiB a second, for all files together.", "KIB", "0"});
  parser.addPositionalArgument("paths", "Files, and a folder or a tus server.", "[FILE...] DEST");
  parser.process(application);
  QStringList paths = parser.positionalArguments();
  bool is_number = false;
  activo::upload::Settings settings;
  settings.limit_rate = std::uint64_t{1024} * parser.value("limit-rate").toUInt(&is_number);
  if (paths.isEmpty() || !is_number) parser.showHelp(2);

  Window window{paths.takeLast(), settings};
  for (const QString& file : paths) window.add(file);
  window.show();
  return QApplication::exec();
}
