#include "runtime.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <mutex>

namespace dojix {
namespace {

constexpr int PROTOCOL = 1;
constexpr int NOT_STARTED = -1, CLOSED = -2;

int connection = NOT_STARTED;
pid_t own_runtime = 0;  // If this process started it.
std::mutex one_call_at_a_time;
std::terminate_handler default_terminate = nullptr;

void flush_output() {
  std::cout.flush();
  std::fflush(nullptr);
}

// The runtime ends when its connection does. Returns its exit status, if it is this process's child.
int disconnect() {
  if (connection >= 0) shutdown(connection, SHUT_RDWR);
  connection = CLOSED;
  int status = 0;
  while (own_runtime && waitpid(own_runtime, &status, 0) < 0 && errno == EINTR) {
  }
  own_runtime = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

// Runs no destructors, as other threads may be using what they would destroy.
[[noreturn]] void stop(const std::string& message) {
  flush_output();
  if (!message.empty()) std::cerr << "dojix: " + message + "\n";
  disconnect();
  std::_Exit(1);
}

// A runtime that exits with a status has said why.
[[noreturn]] void runtime_has_ended() {
  flush_output();
  if (const int status = disconnect()) std::_Exit(status);
  stop("the runtime has ended before the host program");
}

[[noreturn]] void report_uncaught_error() {
  flush_output();
  try {
    if (const auto thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    stop(error.what());
  } catch (...) {
  }
  default_terminate();
  std::abort();
}

// A child's copy of the socket would keep the runtime alive, and its calls would mix with its parent's.
void leave_to_parent() {
  if (connection >= 0) close(std::exchange(connection, CLOSED));
  own_runtime = 0;
}

// The priority puts these two outside the life of any static object, which may be a device.
[[gnu::constructor(101)]] void before_main() {
  default_terminate = std::set_terminate(report_uncaught_error);
  pthread_atfork(nullptr, nullptr, leave_to_parent);
  if (const char* inherited = std::getenv("DOJIX_METAL_SOCKET")) {
    connection = std::atoi(inherited);
    fcntl(connection, F_SETFD, FD_CLOEXEC);
    unsetenv("DOJIX_METAL_SOCKET");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
  }
}

[[gnu::destructor(101)]] void after_main() { disconnect(); }

// Its standard input is the socket. It is deaf to Ctrl-C, which is for the host program to act on.
void start_runtime() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) stop(std::string("no socket: ") + std::strerror(errno));
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const auto command = const_cast<char* const*>(RUNTIME_COMMAND);
  if (const int error = posix_spawn(&own_runtime, command[0], &files, &attributes, command, environ)) {
    own_runtime = 0;
    stop(fmt::format("cannot start {}: {}. If Dojix has moved, build this program again", command[0],
                     std::strerror(error)));
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  connection = ends[0];
}

// Repeats `move`, which is `send` or `recv`, until all the bytes have gone or come.
template <typename Byte, typename Move>
void transfer(std::span<Byte> bytes, Move move) {
  while (!bytes.empty()) {
    const ssize_t moved = move(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (moved > 0) bytes = bytes.subspan(moved);
    else if (moved == 0 || errno != EINTR) runtime_has_ended();
  }
}

void send_message(const std::string& text, Bytes data) {
  const uint64_t lengths[] = {text.size(), data.size()};
  for (const Bytes part : {Bytes(std::as_bytes(std::span(lengths))), std::as_bytes(std::span(text)), data}) {
    transfer(part, send);
  }
}

Json receive_message(std::span<std::byte> data) {
  uint64_t lengths[2];
  transfer(std::as_writable_bytes(std::span<uint64_t>(lengths)), recv);
  std::string text(lengths[0], '\0');
  transfer(std::as_writable_bytes(std::span(text)), recv);
  const Json answer = Json::parse(text);
  if (answer.contains("result")) {
    if (lengths[1] != data.size()) stop(fmt::format("the runtime sent {} bytes, not {}", lengths[1], data.size()));
    transfer(data, recv);
  }
  return answer;
}

}  // namespace

bool is_connected() { return connection >= 0; }

Json call(const char* name, Json arguments, Bytes sent, std::span<std::byte> received) {
  require(connection != CLOSED, "only the process that opened the device can use it, and not one that it forked");
  const std::lock_guard lock(one_call_at_a_time);
  flush_output();  // What the runtime prints must come after it.
  if (connection == NOT_STARTED) start_runtime();
  send_message(as_text({{"protocol", PROTOCOL}, {"call", name}, {"arguments", arguments}}), sent);
  const Json answer = receive_message(received);
  if (answer.contains("fatal")) stop(answer["fatal"]);
  if (answer.contains("error")) fail(answer["error"]);
  return answer.at("result");
}

void fail(const std::string& message) { throw Error(message); }

void fail_at(const char* file, int line, const char* what, const std::string& message) {
  fail(fmt::format("{}:{}: {}{}{}", file, line, what, message.empty() ? "" : ": ", message));
}

void warn(const std::string& message) {
  flush_output();
  std::cerr << "dojix: warning: " + message + "\n";
}

}  // namespace dojix
