// A window that uploads in the background, with no thread or lock of its own: Qt's event loop
// drives a manual scheduler, which runs the uploads one short step at a time.
#pragma once

#include <QFileDialog>
#include <QFileInfo>
#include <QMessageBox>
#include <QTimer>
#include <QVBoxLayout>
#include <algorithm>
#include <chrono>
#include <vector>

#include "row.hpp"

// Dialogs is an active object, so its dialogs appear one at a time. Each dialog runs a Qt event
// loop inside its call.
struct Dialogs {
  void warn(const QString& text) const {
    QMessageBox box{QMessageBox::Warning, "The upload has failed", text, QMessageBox::Ok, parent};
    box.setTextFormat(Qt::PlainText);
    box.exec();
  }

  QWidget* parent;
};

class Window : public QWidget {
 public:
  Window(const QString& destination, const activo::upload::Settings& settings)
      : destination_(destination.toStdString()), uploader_(scheduler_, settings) {
    setWindowTitle("Uploads");
    setMinimumWidth(760);
    auto* const add_files = new QPushButton{"Add files..."};
    connect(add_files, &QPushButton::clicked, [this] {
      for (const QString& file : QFileDialog::getOpenFileNames(this)) add(file);
    });
    layout_->addStretch();
    layout_->addWidget(add_files, 0, Qt::AlignLeft);

    timer_.setSingleShot(true);
    connect(&timer_, &QTimer::timeout, [this] { drive(); });
    // The callback may run on any thread, so it only posts an event to Qt's thread.
    scheduler_.on_wake([this] {
      QMetaObject::invokeMethod(
          &timer_, [this] { drive(); }, Qt::QueuedConnection);
    });
  }

  // Each upload stops after its current step, and leaves the state that the next run resumes from.
  ~Window() override { scheduler_.shutdown(activo::Shutdown::cancel); }

  void add(const QString& file) {
    auto* const row =
        new Row{QFileInfo{file}.fileName(), uploader_.start(file.toStdString(), destination_)};
    row->on_first = [this, row] {
      for (Row* const each : rows_) each->set_urgent(each == row);
    };
    row->on_failure = [this, file](const std::string& error) {
      dialogs_.post(&Dialogs::warn, file + ": " + QString::fromStdString(error));
    };
    layout_->insertWidget(static_cast<int>(rows_.size()), row);
    rows_.push_back(row);
  }

 private:
  // With `nested`, the uploads also go on while a call to Dialogs is showing its dialog.
  void drive() {
    using std::chrono::milliseconds;
    scheduler_.run_for(milliseconds{5}, activo::nested);
    if (const auto next = scheduler_.next_timer()) {
      const auto left = std::chrono::ceil<milliseconds>(*next - scheduler_.now());
      timer_.start(std::clamp(left, milliseconds{0}, milliseconds{60'000}));
    }
  }

  std::string destination_;
  QVBoxLayout* layout_ = new QVBoxLayout{this};
  std::vector<Row*> rows_;
  QTimer timer_;
  activo::Scheduler scheduler_{activo::manual};
  activo::upload::Uploader uploader_;
  activo::Proxy<Dialogs> dialogs_ = activo::make_active<Dialogs>(scheduler_, Dialogs{this});
};
