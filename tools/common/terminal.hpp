// What the command does differently for a person at a terminal.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "text/text.hpp"

namespace cutrace {

// Whether it is a terminal that can move its cursor.
bool takes_escapes(int descriptor);

// A terminal's own width, within reason, and colour unless NO_COLOR is set. A file or a pipe gets
// 120 columns. COLUMNS overrides both.
Style output_style(bool to_stdout = true);

// One line on standard error, after "cutrace: ".
void say(std::string_view message);
inline void warn(const std::string& message) { say("warning: " + message); }

// A line on standard error that says what is going on, if that is a terminal and the work takes
// more than half a second. It is gone when the object is, and gives way to any other output.
class Progress {
 public:
  Progress();
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(std::string activity);
  static void clear();

 private:
  void tick();

  std::mutex mutex_;
  std::condition_variable finished_;
  bool done_ = false;
  std::string activity_;
  std::thread ticker_;
};

}  // namespace cutrace
