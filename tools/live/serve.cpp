// GET /metrics, and nothing else. One thread serves every connection, each in a fixed 16 KiB.
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory>

#include "support/clock.hpp"
#include "tools/common/terminal.hpp"
#include "tools/live/processes.hpp"
#include "tools/live/served_processes.hpp"
#include "tools/verbs.hpp"

namespace cutrace {
namespace {

constexpr unsigned max_connections = 64, idle_seconds = 10;
constexpr size_t bytes_per_connection = size_t{16} << 10;
constexpr uint64_t fresh_for_ns = 500'000'000;

// However often it is asked, the captures are read at most twice a second.
class Scraper {
 public:
  const std::string& text() {
    if (read_ns_ != 0 && read_clock_ns(CLOCK_MONOTONIC) - read_ns_ < fresh_for_ns) return text_;
    text_ = served_.update(processes_.read(), read_clock_ns(CLOCK_MONOTONIC)).text();
    read_ns_ = read_clock_ns(CLOCK_MONOTONIC);
    return text_;
  }

 private:
  TracedProcesses processes_;
  ServedProcesses served_;
  std::string text_;
  uint64_t read_ns_ = 0;
};

MHD_Result reply(MHD_Connection* connection, unsigned status, const std::string& text) {
  MHD_Response* response = MHD_create_response_from_buffer(
      text.size(), const_cast<char*>(text.data()), MHD_RESPMEM_MUST_COPY);
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
  if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
    MHD_add_response_header(response, "Allow", "GET, HEAD");
  const MHD_Result result = MHD_queue_response(connection, status, response);
  MHD_destroy_response(response);
  return result;
}

// It answers as soon as the headers are in, so no request's body is ever read.
MHD_Result on_request(void* scraper, MHD_Connection* connection, const char* path,
                      const char* method, const char*, const char*, size_t*, void**) {
  try {
    if (std::strcmp(method, "GET") != 0 && std::strcmp(method, "HEAD") != 0) {
      return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "cutrace serve only reads\n");
    }
    if (std::strcmp(path, "/metrics") != 0) {
      return reply(connection, MHD_HTTP_NOT_FOUND, "cutrace serves /metrics\n");
    }
    return reply(connection, MHD_HTTP_OK, static_cast<Scraper*>(scraper)->text());
  } catch (const std::exception& error) {
    warn(error.what());
    return MHD_NO;
  }
}

// With no address, as in ":9776", it is loopback.
int listen_on(const std::string& where) {
  const size_t colon = where.rfind(':');
  std::string host = where.substr(0, colon);
  const std::string port = colon != where.npos ? where.substr(colon + 1) : "";
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || host == "localhost") host = "127.0.0.1";
  addrinfo wanted{};
  wanted.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const bool is_port = !port.empty() && port.size() <= 5 &&
                       port.find_first_not_of("0123456789") == port.npos && std::stoi(port) < 65536;
  if (!is_port || getaddrinfo(host.c_str(), port.c_str(), &wanted, &found) != 0) {
    throw UsageError("--listen needs an IP address and a port, as in 127.0.0.1:9776 or [::1]:9776");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, freeaddrinfo);
  const int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int on = 1;
  if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener, address->ai_addr, address->ai_addrlen) != 0 || listen(listener, 64) != 0) {
    throw std::runtime_error("cannot listen on " + where + ": " + std::strerror(errno) +
                             "; choose another with --listen");
  }
  return listener;
}

std::string url_of(int listener) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  char host[NI_MAXHOST] = {}, port[NI_MAXSERV] = {};
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  getnameinfo(reinterpret_cast<sockaddr*>(&address), size, host, sizeof host, port, sizeof port,
              NI_NUMERICHOST | NI_NUMERICSERV);
  const bool bracketed = address.ss_family == AF_INET6;
  return std::string(bracketed ? "http://[" : "http://") + host + (bracketed ? "]:" : ":") + port +
         "/metrics";
}

}  // namespace

int serve(const ServeOptions& options) {
  const int listener = listen_on(options.listen);
  sigset_t endings;
  sigemptyset(&endings);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&endings, signal);
  sigprocmask(SIG_BLOCK, &endings, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  Scraper scraper;
  const std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> server(
      MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, on_request,
                       &scraper, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
                       max_connections, MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds,
                       MHD_OPTION_CONNECTION_MEMORY_LIMIT, bytes_per_connection, MHD_OPTION_END),
      MHD_stop_daemon);
  if (!server)
    throw std::runtime_error("the HTTP server did not start; raise the limit on threads");
  say("serving " + url_of(listener));
  int signal = 0;
  sigwait(&endings, &signal);
  return 0;
}

}  // namespace cutrace
