#pragma once

#include <atomic>

#include "record/call_gate.hpp"

namespace cutrace {

// The program's threads outlive a capture that an attach has made for them. They touch it only
// while they hold a Use.
class Users {
 public:
  class Use {
   public:
    explicit Use(Users& users) : users_(users) {
      ++users.count_;
      is_open_ = !users.closed_;
    }
    ~Use() { --users_.count_; }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    explicit operator bool() const { return is_open_; }

   private:
    Users& users_;
    bool is_open_;
  };

  // Admits no more. False if one is still there after 5 s.
  bool close() {
    closed_ = true;
    for (int tries = 0; tries < 5000 && count_ > 0; ++tries) CallGate::pause();
    return count_ == 0;
  }

 private:
  std::atomic<bool> closed_{false};
  std::atomic<int> count_{0};
};

}  // namespace cutrace
