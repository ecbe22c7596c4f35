// What a rule returns: the findings that it would make if it were the only rule. Each declares what it rests on and
// what it gives way to; precedence.c decides which of them stand.
#pragma once

#include "aggregator/diagnose/attempt/waitgraph.h"
#include "aggregator/diagnose/rules/rules.h"
#include "aggregator/diagnose/rules/sentences.h"

// The stronger findings that would explain something, so that it is no fault of its own. All zero: none would.
typedef struct {
    bool to_any;
    const Device *to_blame_of[2];   // one that blames either device
    int64_t to_fault_before_us;     // one whose fault began before this
    int64_t to_death_before_us;     // one by which a process died before this
    const Device *to_death_next_to; // any death, if a device of this one's server is blamed
    bool unless_death;              // it counts only beside a death, as nothing else shows that the job failed
} GivesWay;

// Strings and arrays last as long as the Candidates that it is in. See Finding for the fields that both have.
typedef struct {
    Basis basis;
    const char *reason;
    VerdictState state;
    Action action;
    int64_t since_us;
    const char *advice;
    const char *code;
    Blame blame; // where the action does not tell it
    // The cause is common to a server, so one whose ranks are all blamed is named in their place.
    bool by_server;

    GivesWay gives_way;
    int64_t held_until_us;   // in a running job it is tentative until then; INT64_MAX for as long as it stands
    int64_t death_us;        // when the fault ended a process, after which others fail because of it; else 0
    bool has_no_known_cause; // a process or a server is gone, and a fault of the server may say why

    // For the rest of the report. Each may be NULL.
    const WaitGroup *group;           // whose waits it judges
    const Device *chain_start;        // where the waiting chain shows it best
    const FaultHit *line;             // that it rests on, which may say more of its process than its place does
    GArray *stack;                    // StackFrame
    const FaultHit *quoted_exception; // was caught, but is part of the fault

    // Set by the functions below.
    GPtrArray *devices;   // Device: those that it blames
    const Server *server; // blamed as a whole, or NULL
    GArray *places, *suspects, *evidence;
    int rank;
    const char *summary;
    const Fd__Event *decisive; // the first event cited, or NULL
    bool tentative;            // set by precedence.c
} Candidate;

// Where a rule weighs many pieces of evidence together, a stronger finding may explain some of them and not the rest.
// The rule then returns the pieces as clues, with a function that makes findings of those that are left.
typedef struct {
    const void *item;
    GivesWay gives_way;
} Clue;
// `items` is not empty, and in the order of the clues.
typedef void (*Conclude)(const Attempt *attempt, const GPtrArray *items, Candidates *out);

struct Candidates {
    const Attempt *attempt;
    Pool *pool;      // also the rules' scratch memory
    GPtrArray *list; // Candidate
    struct {
        GArray *list; // Clue; NULL if there are none
        Conclude conclude;
    } clues[BASIS_COUNT];
    int64_t recheck_us; // when a rule would answer otherwise with no new event; 0 for never
};

// `devices` (Device) may be NULL.
Candidate *candidate_add(Candidates *out, Candidate candidate, const GPtrArray *devices);
Candidate *candidate_add_one(Candidates *out, Candidate candidate, Device *device);
Candidate *candidate_add_server(Candidates *out, Candidate candidate, const Server *server);
// Lists devices (Device) that the evidence fits equally well, and blames none of them.
void candidate_suspects(Candidate *candidate, const GPtrArray *devices);
void clue_add(Candidates *out, Basis basis, Conclude conclude, Clue clue);

// Sets the summary to the names of those blamed, and the rest of the sentence, which must suit one and several.
void candidate_says(Candidates *out, Candidate *candidate, const char *format, ...) G_GNUC_PRINTF(3, 4);
// The same, starting with "Rank 3 (worker-0 device-3)", and "and 5 more ranks" if it blames several.
void candidate_says_of_rank(Candidates *out, Candidate *candidate, Place first, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

static inline bool candidate_names_several(const Candidate *candidate) {
    return candidate->places->len > 1;
}

// Each adds evidence if there is such an event, up to a handful of pieces. `text` is NULL for the event's own.
void candidate_cite(Candidate *candidate, const PlacedEvent *seen, const char *text);
void candidate_cite_hit(Candidate *candidate, const FaultHit *hit);
void candidate_cite_exit(Candidates *out, Candidate *candidate, const Device *device);
// For a rank that left at `left_us` with no exception of its own: adds the last one that was caught and printed just
// before, by it or by an unnamed process of its node, to the summary and the evidence. Returns whether there was one.
bool candidate_quote_caught(Candidates *out, Candidate *candidate, const Device *device, int64_t left_us);

// network.c: makes a finding that blames nobody say that a heartbeat was lost, and that the logs leave open why.
void describe_half_told_loss(const PathFailure *loss, Candidate *found, Candidates *out);

// It borrows its strings.
Evidence evidence_of(const PlacedEvent *seen, const char *text);
// The entry's advice, after where to find the traceback.
const char *exception_advice(Pool *pool, const FaultHit *hit);
// The entry's action, but for an unknown exception that may pass on a fault of something else.
Action exception_action(const FaultHit *hit);

#define DEATH_ADVICE N_("Find out why the process died or froze: read its console output and `dmesg -T`.")
#define STUCK_ADVICE                                                                                                   \
    N_("If that rank still runs, take its stack before restarting: `py-spy dump --pid PID`. Its data loader, "         \
       "storage or code is blocked, and logs cannot tell why.")
