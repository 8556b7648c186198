#include "config/settings.h"

#include "base/array.h"
#include "base/clock.h"

#define FIELD(name) .offset = offsetof(struct config, name)
static constexpr uint64_t WEEK_NS = NS_PER_SECOND * 3600 * 24 * 7;
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, nullptr})

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): `server` is the name of a member.
#define SERVER_SETTINGS(server, Name) \
    {#server ".url", &setting_url, FIELD(server.url), .is_destination = true, \
     .meaning = "The base URL of a " Name " server to push to"}, \
    {#server ".username", &setting_text, FIELD(server.username), .max = 1024, \
     .meaning = "The user for basic authentication"}, \
    {#server ".password", &setting_text, FIELD(server.password), .is_secret = true, \
     .meaning = "The password for basic authentication"}, \
    {#server ".password_file", &setting_path, FIELD(server.password_file), \
     .meaning = "A file that holds the password"}, \
    {#server ".token", &setting_text, FIELD(server.token), .is_secret = true, \
     .meaning = "A bearer token"}, \
    {#server ".token_file", &setting_path, FIELD(server.token_file), \
     .meaning = "A file that holds the bearer token"}, \
    {#server ".tenant", &setting_text, FIELD(server.tenant), .max = 256, \
     .meaning = "The tenant, on a server that has several"}, \
    {#server ".headers", &setting_headers, FIELD(server.headers), .max = 32, .is_secret = true, \
     .meaning = "Extra headers for each request"}, \
    {#server ".ca_file", &setting_path, FIELD(server.ca_file), \
     .default_note = "the system's", .meaning = "The certificate authorities to trust"}, \
    {#server ".cert_file", &setting_path, FIELD(server.cert_file), \
     .meaning = "A client certificate"}, \
    {#server ".key_file", &setting_path, FIELD(server.key_file), \
     .meaning = "The private key of the client certificate"}, \
    {#server ".proxy", &setting_url, FIELD(server.proxy), \
     .meaning = "A proxy to reach the server through"}
// NOLINTEND(bugprone-macro-parentheses)

const struct setting settings[] = {
    {"config", &setting_path, FIELD(file), .is_not_in_file = true,
     .meaning = "A YAML file of settings"},
    {"service", &setting_text, FIELD(service), .max = CONFIG_MAX_SERVICE,
     .default_note = "the program's name", .meaning = "Names the files and the series"},
    {"labels", &setting_labels, FIELD(labels), .max = CONFIG_MAX_LABELS,
     .meaning = "Labels for every profile"},
    {"window", &setting_duration, FIELD(window_ns), .default_value = "15s",
     .min = 100 * NS_PER_MS, .max = 3600 * NS_PER_SECOND,
     .meaning = "The length of one profile"},
    {"children", &setting_patterns, FIELD(children), .default_value = "all", .max = 32,
     .meaning = "The programs to profile below the first one, by name"},
    {"cpu.rate", &setting_rate, FIELD(cpu.rate), .default_value = "100", .max = 10000,
     .meaning = "Samples per second of CPU time; 0 is off"},
    {"cpu.signal", &setting_signal, FIELD(cpu.signal), .default_value = "SIGSTKFLT",
     .meaning = "The signal that the CPU timers send"},
    {"heap.interval", &setting_size, FIELD(heap.interval), .default_value = "512KiB",
     .max = UINT64_C(1) << 40,
     .meaning = "Mean bytes allocated between samples; 0 is off, 1 records every block"},
    {"wall.rate", &setting_rate, FIELD(wall.rate), .default_value = "0", .max = 1000,
     .meaning = "Rounds of wall-clock sampling per second; 0 is off"},
    {"wall.threads", &setting_patterns, FIELD(wall.threads), .default_value = "all", .max = 32,
     .meaning = "The threads in the wall-clock profile, by name"},
    {"contention.interval", &setting_duration, FIELD(contention.interval_ns), .default_value = "0",
     .max = 60 * NS_PER_SECOND,
     .meaning = "Mean time spent waiting for locks between samples; 0 is off"},
    {"duty.delay", &setting_duration, FIELD(duty.delay_ns), .default_value = "0", .max = WEEK_NS,
     .meaning = "How long to wait before sampling begins"},
    {"duty.period", &setting_duration, FIELD(duty.period_ns), .default_value = "0", .max = WEEK_NS,
     .meaning = "Sample for duty.length out of every such period, at a random phase; 0 is always"},
    {"duty.length", &setting_duration, FIELD(duty.length_ns), .default_value = "15s",
     .min = 10 * NS_PER_MS, .max = WEEK_NS, .meaning = "How long to sample in each duty.period"},
    {"timeline.file", &setting_path, FIELD(timeline.file),
     .meaning = "Where to write time-stamped CPU and wall samples, as a Perfetto trace"},
    {"timeline.keep", &setting_choice, FIELD(timeline.keep), .default_value = "newest",
     CHOICES("newest", "earliest"), .meaning = "Which samples a full timeline keeps"},
    {"timeline.max_samples", &setting_number, FIELD(timeline.max_samples),
     .default_value = "200000", .min = 2, .max = 10000000,
     .meaning = "The most samples in the timeline"},
    {"crash.stack", &setting_switch, FIELD(crash.stack), .default_value = "off",
     .meaning = "Whether to print the stack of a fatal signal"},
    {"stack.depth", &setting_number, FIELD(stack.depth), .default_value = "256",
     .min = 8, .max = 1024, .meaning = "The most frames kept of one stack"},
    {"stack.unwinder", &setting_choice, FIELD(stack.unwinder), .default_value = "native",
     CHOICES("native", "libunwind"),
     .meaning = "The stack walker; libunwind is for diagnosis and can disturb the program"},
    {"symbols.detail", &setting_choice, FIELD(symbols.detail), .default_value = "lines",
     CHOICES("lines", "functions"),
     .meaning = "Whether to read source lines and inlined frames, or only symbol tables"},
    {"symbols.debug_dirs", &setting_paths, FIELD(symbols.debug_dirs), .max = 16,
     .meaning = "Folders to search for debug files, before /usr/lib/debug"},
    {"symbols.debuginfod", &setting_url, FIELD(symbols.debuginfod),
     .meaning = "A debuginfod server from which an agent fetches missing debug files"},
    {"symbols.max_memory", &setting_size, FIELD(symbols.max_memory), .default_value = "256MiB",
     .min = 1 << 20, .max = UINT64_C(1) << 40,
     .meaning = "The most memory for names; inside a program the default is 22MiB"},
    {"symbols.scratch_dir", &setting_path, FIELD(symbols.scratch_dir), .default_value = "/var/tmp",
     .meaning = "Where an agent keeps large debug data, in files without a name"},
    {"symbols.max_scratch", &setting_size, FIELD(symbols.max_scratch), .default_value = "4GiB",
     .max = UINT64_C(1) << 50, .meaning = "The most disk space for that data; 0 is none"},
    {"output.dir", &setting_path, FIELD(output.dir), .is_destination = true,
     .default_note = "profiles, if there is no other destination",
     .meaning = "The folder for profile files"},
    {"output.compression", &setting_choice, FIELD(output.compression), .default_value = "gzip",
     CHOICES("gzip", "zstd"), .meaning = "How files are compressed; go tool pprof reads only gzip"},
    {"output.max_size", &setting_size, FIELD(output.max_size), .default_value = "1GiB",
     .min = 1024, .max = UINT64_C(1) << 50,
     .meaning = "The most that one service's files take up before the oldest are deleted"},
    SERVER_SETTINGS(pyroscope, "Pyroscope"),
    SERVER_SETTINGS(parca, "Parca"),
    {"upload.labels", &setting_label_names, FIELD(upload.labels), .max = CONFIG_MAX_LABELS,
     .meaning = "The sample labels that are sent to servers, where each value makes a series"},
    {"upload.timeout", &setting_duration, FIELD(upload.timeout_ns), .default_value = "20s",
     .min = 100 * NS_PER_MS, .max = 600 * NS_PER_SECOND,
     .meaning = "The time for one request to a server, of which connecting may take half"},
    {"queue.max_size", &setting_size, FIELD(queue.max_size), .default_value = "32MiB",
     .min = 4096, .max = UINT64_C(1) << 40,
     .meaning = "The most memory for the profiles that wait for one destination"},
    {"queue.max_backoff", &setting_duration, FIELD(queue.max_backoff_ns), .default_value = "1m",
     .min = 10 * NS_PER_MS, .max = 3600 * NS_PER_SECOND,
     .meaning = "The longest pause between attempts at a destination that fails"},
    {"spool.dir", &setting_path, FIELD(spool.dir),
     .default_note = "~/.local/state/profcast, if a server is set",
     .meaning = "The folder that keeps unsent profiles across restarts"},
    {"spool.max_size", &setting_size, FIELD(spool.max_size), .default_value = "256MiB",
     .max = UINT64_C(1) << 50, .meaning = "The most that the spool takes up; 0 is off"},
    {"listen", &setting_address, FIELD(listen), .is_destination = true,
     .meaning = "Where to serve /debug/pprof/ and /metrics; a bare port is on 127.0.0.1"},
    {"agent.socket", &setting_path, FIELD(agent.socket), .max = 107,
     .meaning = "The Unix socket where a sidecar listens and programs register"},
    {"agent.access", &setting_choice, FIELD(agent.access), .default_value = "umask",
     CHOICES("umask", "group", "all"),
     .meaning = "Who may connect to a sidecar: as its umask allows, its group, or all users"},
    {"agent.max_clients", &setting_number, FIELD(agent.max_clients), .default_value = "4096",
     .min = 1, .max = 1000000, .meaning = "The most processes that one agent profiles at a time"},
};
// clang-format on

const size_t setting_count = ARRAY_LENGTH(settings);

static_assert(ARRAY_LENGTH(settings) <= CONFIG_MAX_SETTINGS, "raise CONFIG_MAX_SETTINGS");
