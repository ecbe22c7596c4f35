// Gives the engine a small job, line by line, for the cases that the simulator does not play.
// Rank r runs on node n<r / 4> (server s<r / 4>), device r % 4, with the address 172.31.0.<r>. Times are in seconds.
#pragma once

#include <criterion/criterion.h>

#include "aggregator/diagnose/job.h"

void scripted_job_begin(void);
void scripted_job_end(void);
#define SCRIPTED_SUITE(name) TestSuite(name, .init = scripted_job_begin, .fini = scripted_job_end)

// Makes it one of collected logs, which may hold several jobs. Call it before the first line.
void scripted_job_without_job_id(void);

void log_line(int rank, double at, const char *level, const char *format, ...) G_GNUC_PRINTF(4, 5);
#define info(rank, at, ...) log_line(rank, at, "INFO", __VA_ARGS__)
#define fail(rank, at, ...) log_line(rank, at, "ERROR", __VA_ARGS__)
// As collected: the file is read to its end. `text` may go on with whole lines.
void finish_plog_after(int rank, double at, const char *level, const char *text);
// In one file, so that the reader may fold them.
void keep_failing(int rank, const double *times, size_t count, const char *message);

// The first `count` ranks start, and join the communicator "world" of `size`.
void launch(int count, int size, double at);
void join(int rank, double at, const char *comm, int local_rank, int size);
// A wait block of "world". `remote` is NULL where the awaited rank is not printed.
void time_out(int rank, double at, const char *op, int index, const char *remote);
void lose_heartbeat(int writer, double at, int subject);
void exit_rank(int rank, double at, int status, int signal);
// As an agent sees a rank that torchrun started, with the pid 100 + r and the host's pid 5000 + r.
void start_under_launcher(int rank, double at, int size);
// The same for a worker whose environment gives no rank.
void start_worker(int rank, double at);
void close_communicators(int rank, double at);
// Lines of the console that the ranks of a node share, read as they were written.
void print(int node, double at, const char *format, ...) G_GNUC_PRINTF(3, 4);
// A console that is read to its end.
void finish_console(int node, double at, const char *text);
void log_in_kernel(int node, double at, const char *message);
// A line of the exported log of a rank's device.
void log_on_device(int rank, double at, const char *message);
// As an agent hears it from the driver.
void poll_fault(int rank, double at, const char *code, bool cleared);
// As the aggregator tells of another job's crash on a rank's device.
void recall_crash(int rank, double at, KernelCrash crash);
// "Optical power out of range", which is a warning.
void warn_of_optics(int rank, double at);
void set_port(int rank, double at, bool up);
void fail_kv_link(int rank, double at, int target, bool pull);
void go_silent(int node, double at);
// The node's agent could not read all of a rank's plog.
void lose_lines(int rank, double at, unsigned count);
// A gap of the whole node. `at` is 0 for one without a time.
void state_gap(int node, double at, Fd__Gap *gap);
// Its agent finds it gone, and knows no more.
void presume_exit(int rank, double at);

// `now` is 0 for a job that has ended. The report lasts until the next call.
const Report *diagnose(double now);
// Expects these root-cause devices, joined by ", ", and this symptom code.
const Report *expect_culprits(const char *devices, int symptom);
const Finding *only_finding(const Report *report);
