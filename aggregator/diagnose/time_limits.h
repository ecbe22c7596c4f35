// Every time limit that a diagnosis depends on, with its reason. The thresholds of slow jobs that users can set are
// in slow/thresholds.h, and those that the agent shares, for folding and for recoveries, in common/.
#pragma once

#include "common/walltime.h"

// HCCL and the network

// HCCL_CONNECT_TIMEOUT and HCCL_EXEC_TIMEOUT, for a process that logged neither.
#define DEFAULT_CONNECT_US (120 * US_PER_S)
#define DEFAULT_EXEC_US (1836 * US_PER_S)
// A job that fails is gone by then, even if its other ranks have to time out first.
#define LONGEST_HANG_US (2400 * US_PER_S)
// Heartbeats go once a second, so events about one moment are this close.
#define SAME_BEAT_US (3 * US_PER_S)
// A peer is reported lost this long after its last heartbeat.
#define LOST_AFTER_US (30 * US_PER_S)
// A death shows as a lost heartbeat after 30 s and as a CQE after about 34 s; anything sooner was not caused by it.
#define SOONEST_PEER_REPORT_US (20 * US_PER_S)
// A port that is back within a few seconds costs only retransmissions; past 30 s they have run out.
#define FLAP_US (5 * US_PER_S)
#define FATAL_OUTAGE_US (30 * US_PER_S)
// A waiting host says so every three minutes.
#define STILL_WAITING_US (900 * US_PER_S)

// Lines that belong together

// The lines of one wait, and those that lead up to it.
#define BLOCK_SPAN_US (30 * US_PER_S)
#define LEAD_IN_US (20 * US_PER_S)
// The lines that say that one communicator is ready.
#define ONE_CREATION_US (600 * US_PER_S)
// Copies of one heartbeat event, which every rank prints.
#define FLOOD_BUCKET_US (60 * US_PER_S)

// Clocks

// Members finish a negotiation within this of each other, so the clocks of two nodes may differ by as much unnoticed.
#define CLOCK_ERROR_US (2 * US_PER_S)
// A difference that is worth a note in the report.
#define NOTABLE_SKEW_US (5 * US_PER_S)
// Clocks of devices and management boards differ a little from the host's.
#define BOARD_CLOCK_ERROR_US (10 * US_PER_S)
// A device's report can reach its log some time after the effect on the host.
#define LATE_CAUSE_US (300 * US_PER_S)
// Closer than this, the clocks and the readers of logs cannot say which of two things came first.
#define TOO_CLOSE_US US_PER_S
// A console line without a time gets that of a later one, or of its reading.
#define DATED_LATE_US (2 * US_PER_S)
// The kernel gives a process's start in ticks.
#define START_GRAIN_US (US_PER_S / 20)
// Time zones differ by multiples of this.
#define ZONE_STEP_US (900 * US_PER_S)
// More than any two time zones differ by.
#define DISTANT_US (26 * 3600 * US_PER_S)
// Further apart than this, the same date of another year is nearer.
#define HALF_YEAR_US (US_PER_S * 183 * 24 * 3600)
// The year 9999. Later times are no times, and would overflow the engine's sums.
#define LATEST_US (INT64_C(253402300799) * US_PER_S)

// Starts and restarts

// A server's ranks can well start this late, for one while it pulls the job's image. A longer gap is skew.
#define SLOW_START_US (600 * US_PER_S)
// Servers that are started together begin to log within this of each other.
#define START_TOGETHER_US (120 * US_PER_S)
// The longest HCCL_CONNECT_TIMEOUT. A server cannot be later than this and still be taken for part of the job.
#define LATEST_START_US (7200 * US_PER_S)
// A process can print its start line more than once as it loads.
#define LOADING_US (30 * US_PER_S)
// A rank that dies at import does so this long before the others log, at most.
#define START_UP_US (60 * US_PER_S)
// A successor may start a moment before the last line of the process that it replaces.
#define HANDOVER_US (5 * US_PER_S)
// Ranks of an old attempt that still log this long after a restart were not restarted at all.
#define LINGER_US (120 * US_PER_S)
// How long a replacement may need from its start until the survivors recover with it.
#define RESCHEDULE_US (600 * US_PER_S)
// A process resumes its communicators one after another.
#define ONE_RECOVERY_US (30 * US_PER_S)
// It may also make them anew first, and say that it has resumed only then.
#define REJOIN_TO_RESUME_US (120 * US_PER_S)
// Each node's launcher restarts its ranks in its own time, at most this long after the first.
#define RESTART_SPREAD_US (60 * US_PER_S)
// What a node logs later than this after a restart says nothing about the attempt before.
#define AFTER_RESTART_US (600 * US_PER_S)
// By then the nodes have told all they know of an attempt, no alert is raised for it any more, and it is evicted.
#define KEEP_ATTEMPT_US (1200 * US_PER_S)

// Hardware

// An alarm that only a log shows may have ended with no line to say so. After a day it explains no failure.
#define LOGGED_ALARM_US (US_PER_S * 24 * 3600)
// Until then it still explains a failure on its very card.
#define OLDEST_ALARM_US (US_PER_S * 7 * 24 * 3600)
// A crashed kernel counts against its card for a week: a bad card fails again by then, and chance seldom does.
#define CRASH_HISTORY_US (US_PER_S * 7 * 24 * 3600)

// Waits

// Waits begin up to a training step after their cause.
#define TRAINING_STEP_US (180 * US_PER_S)
// A checkpoint looks exactly like a hang. Until a wait expires, only this much time tells them apart.
#define LONGEST_PAUSE_US (1800 * US_PER_S)
// How close to the start of a wait an error must be to have caused it.
#define ONSET_US (15 * US_PER_S)
// An error that the catalogue lacks is a lead only if it came no earlier than this before the fault.
#define LEAD_BEFORE_FINDING_US (60 * US_PER_S)
// Timeouts this close came together: it is well under the time that a launcher takes to kill a job.
#define BURST_US (2 * US_PER_S)

// How processes end

// Exits this close are one event, and neither caused the other.
#define SAME_EXIT_US (US_PER_S / 2)
// Nobody kills a rank this soon because another has failed.
#define NO_TIME_TO_REACT_US (US_PER_S / 4)
// One signal to the whole job reaches its ranks within this time.
#define SAME_SIGNAL_US (3 * US_PER_S)
// Once one process has died, the others fail in many ways; only what came this soon can be a fault of its own.
#define SAME_MOMENT_US (5 * US_PER_S)
// With no timeout to go by, only errors this soon after the first are as likely to be the cause as it is.
#define SAME_FAILURE_US (10 * US_PER_S)
// Ranks that hit one bug fail over some seconds, and a signal goes from node to node.
#define FAILURE_WAVE_US (20 * US_PER_S)
// Launchers stop a job node by node, and kill what has not left after a grace period.
#define STOP_WAVE_US (60 * US_PER_S)
// A launcher reports a death once it has stopped the other ranks.
#define REPORT_DELAY_US (5 * US_PER_S)
// An `except` block that logs an exception and then leaves takes no longer than this.
#define HANDLER_US (5 * US_PER_S)
// An exception is printed only after the `finally` that closes the communicators.
#define CLEAN_UP_US (30 * US_PER_S)
// Python takes up to this long from a traceback to its exit.
#define EXIT_AFTER_US (60 * US_PER_S)
// A rank that is still at work this long after an error was not on its way out.
#define WENT_ON_US (60 * US_PER_S)
// A process that logs on for longer than this had only closed one of its communicators.
#define WINDING_DOWN_US (90 * US_PER_S)
// A process that is killed logs nothing, so its last line can be some way before the cause.
#define SILENCE_BEFORE_END_US (300 * US_PER_S)

// How long a finding about a running job stays tentative, for events that may change it

// Two flushes of the log, within which the same event arrives from other ranks.
#define FLUSH_US (2 * US_PER_S / 5)
// For the next lines: the allocator takes a failed allocation back, or the other ranks raise the same exception.
#define NEXT_LINES_US (US_PER_S / 2)
// For the other nodes' exits, before what one rank did is taken to stand alone.
#define OTHER_EXITS_US (3 * US_PER_S / 2)
// A rank that was killed or has crashed waits only for the ranks beside it, whose exits the same agent reports.
#define NEIGHBOURS_EXITS_US (SAME_EXIT_US + US_PER_S / 5)
// Ranks time out over some seconds. Until the last has, whoever is yet to log it looks like the one they waited for.
#define TIMEOUTS_ARRIVE_US (5 * US_PER_S)
// A rank that has left the job may still be cleaning up, and say why afterwards.
#define LATE_EXCEPTION_US (10 * US_PER_S)
// With operator retry on, a CQE is usually cured within this time.
#define RETRY_US (120 * US_PER_S)

// Jobs that stand still

// An agent holds a step back for 5 s, and then for a heartbeat.
#define STEP_DELIVERY_US (12 * US_PER_S)
// The first step takes longest, and until a second line there is no pace to go by.
#define FIRST_STEP_US (3600 * US_PER_S)
// From a request, and after its span: until most nodes should have answered, and until all that ever will have.
#define ANSWERS_DUE_US (15 * US_PER_S)
#define ANSWERS_OVER_US (40 * US_PER_S)
// How long each kind of stall may last before it counts as a hang; LONGEST_PAUSE_US holds for the rest.
// Most ranks wait for their loaders at the start of an epoch.
#define COMMON_STALL_US (120 * US_PER_S)
// Every rank waits, and the AI Cores are busy: with a long operator, or with a collective that waits inside a kernel.
#define BUSY_WAIT_US (300 * US_PER_S)
// A checkpoint that has stopped reading and writing, and one that has not.
#define QUIET_CHECKPOINT_US (600 * US_PER_S)
#define BUSY_CHECKPOINT_US (7200 * US_PER_S)
// Stacks and samples that somebody asked for stay in the report this long.
#define SHOW_ANSWER_US (600 * US_PER_S)
// Steps are lastingly slower after this time: the first if they take half as long again.
#define MUCH_SLOWER_US (90 * US_PER_S)
#define SLIGHTLY_SLOWER_US (240 * US_PER_S)
// A loss stays NaN if a few lines over this time say so.
#define NAN_LASTS_US (20 * US_PER_S)

// Samples of a slow job, in seconds

// Samples further apart are not in a row.
#define LONGEST_SILENCE_S 300
// A condition still holds if its last sample is no older.
#define STILL_LASTING_S 180
// Congestion, a process's use of the CPU and its waiting for one go on through a dip that is no longer.
#define CONGESTION_DIP_S 60
#define CPU_USE_DIP_S 180
#define CPU_WAIT_DIP_S 45
