// A capture of several ranks, whatever files it came from. Names are interned: equal names are equal pointers.
#pragma once

#include <stdint.h>

#include "common/language.h"
#include "common/pool.h"
#include "fdctl/comm/traffic.h"

#define NO_RANK (-1)
#define NO_STEP (-1) // the capture marks no steps
#define TOTAL_NAME "Total Op Info"

typedef struct ProfileRank ProfileRank;

// A communication group. The profiler numbers its members by position.
typedef struct {
    const char *key;       // the number that summaries know it by
    const char *id, *role; // from the metadata, else empty
    GArray *members;       // global ranks from the metadata, ascending; may be empty
    GHashTable *positions; // position -> global rank, as far as the ranks' own files prove it
    GArray *captured;      // global ranks that ran its operators, ascending
    bool p2p, collective;  // the kinds of operator that ran in it
    bool partial;          // it is known to have members that were not captured
} Group;

// One operator across ranks: same step, name and group.
typedef struct {
    int step;
    const char *name;
    Group *group;
    GPtrArray *records; // by rank
    bool left_out;      // by the critical path filter
} Operator;

// One operator on one rank.
typedef struct {
    Operator *op;
    ProfileRank *rank;
    double start_us; // on the rank's own clock
    Traffic traffic;
} OpRecord;

// One entry of a matrix.
typedef struct {
    int step;
    Group *group;
    const char *name;    // a pick such as allreduce-top1, a sum such as allreduce-total, or an operator's name
    const char *op_name; // the operator that was picked, else empty
    int src, dst;        // positions in the group
    LinkType link;
    double size_mb, time_ms;
    guint packets, large_packets; // known only from sub-tasks
} Cell;

typedef enum {
    STEP_COMPUTING,
    STEP_NOT_OVERLAPPED,
    STEP_OVERLAPPED,
    STEP_COMMUNICATION,
    STEP_FREE,
    STEP_STAGE,
    STEP_BUBBLE,
    STEP_NOT_OVERLAPPED_WITHOUT_RECEIVE,
    STEP_PREPARING,
    STEP_FIGURES
} StepFigure;

typedef struct {
    const char *column, *heading; // in a database; in a CSV file
} StepFigureName;
extern const StepFigureName step_figure_names[STEP_FIGURES];

typedef struct {
    int step;
    double us[STEP_FIGURES];
} StepTimes;

// Paths of a rank's files. NULL or empty where there is none, or it proved to be damaged.
typedef struct {
    const char *timeline_db, *summary_db, *times_json, *matrix_json, *steps_csv;
    GPtrArray *kernel_csvs, *traces;
} RankFiles;

struct ProfileRank {
    int id, device; // the device is NO_RANK if unknown
    const char *folder;
    RankFiles files;
    const char *host, *host_uid;   // empty if unknown
    bool has_settings;             // the profiler's settings are known
    GPtrArray *costly_settings;    // those of them that slow a job down
    int stage, dp_index, tp_index; // the place in the parallel layout
    bool has_detail;               // its records hold more than the elapse time
    GPtrArray *records;            // by start
    GArray *cells, *steps;         // Cell, StepTimes
};

// Sizes of the kinds of parallelism, in the order that ranks count through them; pipeline stages come last.
typedef struct {
    int tensor, context, data; // 0 if unknown
    const char *arguments;     // the JSON that they came from
} Layout;

typedef struct {
    Pool *pool;           // owns the ranks, groups and operators, and their containers and paths
    GPtrArray *ranks;     // by id
    GPtrArray *groups;    // in order of appearance
    GPtrArray *operators; // by step, then in order of appearance
    GArray *steps;        // their numbers, ascending
    const char *chip;     // empty if unknown
    int world_size;       // 0 if unknown
    int stage_count;      // of the pipeline, as far as the captured ranks show
    guint most_steps;     // the most step times that a rank has
    Layout layout;
    GPtrArray *notes; // phrases of the pool: what could not be read or told
    GHashTable *group_by_key, *operator_set, *rank_by_id;
} Profile;

Profile *profile_new(void);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

// Interns text from a file as valid UTF-8.
const char *profile_name(const char *text);
// Adds a note, unless it is there already. It is a phrase: mark the format with N_().
void profile_note(Profile *profile, const char *format, ...) G_GNUC_PRINTF(2, 3);

// The rank lasts as long as the profile, but is no part of the capture until it is added.
ProfileRank *profile_rank_new(Profile *profile, const char *folder);
// Ranks are added, and then filled, in order of their ids.
void profile_add_rank(Profile *profile, ProfileRank *rank);
// NULL if it was not captured.
ProfileRank *profile_rank(const Profile *profile, int id);

// These two create what they do not find.
Group *profile_group(Profile *profile, const char *key);
OpRecord *profile_record(Profile *profile, ProfileRank *rank, int step, const char *name, const char *group_key);
// The operator that a cell is about; NULL for a sum.
Operator *profile_operator_of(const Profile *profile, const Cell *cell);
// Takes back the records of the rank that is being filled.
void rank_drop_records(ProfileRank *rank);
// After the last rank is filled: puts everything in order, and works out groups and pipeline stages.
void profile_finish(Profile *profile);

// The key that the profiler derives from a group's id.
const char *group_key_of(const char *id);
// The global rank at a position, or NO_RANK.
int group_rank_at(const Group *group, int position);
// Sends and receives, as opposed to collectives.
bool name_is_p2p(const char *op_name);
// "step13", or "step" for NO_STEP.
const char *step_name(int step);
// Reads "step13" and "13".
int step_from_name(const char *name);
// Whether it has step times, and for as many steps as any rank. Only then can its sums be compared.
bool rank_has_all_steps(const Profile *profile, const ProfileRank *rank);
// The rank's figure over all steps.
double rank_figure_ms(const ProfileRank *rank, StepFigure figure);
