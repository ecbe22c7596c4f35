#include <criterion/criterion.h>

#include "common/facts.h"
#include "common/limits.h"
#include "common/source.h"

enum { ROOM = LIMIT_PROCESS_EVENTS, A_MINUTE = 32 };
#define MINUTE_US (60 * US_PER_S)

static Fd__Event event_with(Fd__Event__FactCase fact_case, void *fact, int64_t wall_us) {
    Fd__Event event = FD__EVENT__INIT;
    event.process = EVENT_STRING("p");
    event.time_us = event.wall_us = wall_us;
    event.fact_case = fact_case;
    event.start = fact;
    return event;
}

static unsigned admit_many(FactCap *cap, Fd__Event event, unsigned count, int64_t step_us) {
    unsigned admitted = 0;
    for (unsigned i = 0; i < count; i++, event.wall_us += step_us)
        admitted += fact_cap_admit_any(cap, &event);
    return admitted;
}

Test(table, every_fact_and_mark_of_the_schema_has_a_row) {
    for (unsigned i = 0; i < fd__event__descriptor.n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &fd__event__descriptor.fields[i];
        if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF))
            continue;
        const ProtobufCMessageDescriptor *message = field->descriptor;
        g_autofree ProtobufCMessage *fact = g_malloc(message->sizeof_message);
        protobuf_c_message_init(message, fact);
        Fd__Event event = event_with((Fd__Event__FactCase)field->id, fact, 1);
        cr_expect_neq(fact_kind(&event), FACT_UNKNOWN, "%s", field->name);
    }
    for (unsigned i = 0; i < fd__mark__kind__descriptor.n_values; i++) {
        Fd__Mark mark = {.kind = (Fd__Mark__Kind)fd__mark__kind__descriptor.values[i].value};
        Fd__Event event = event_with(FD__EVENT__FACT_MARK, &mark, 1);
        cr_expect_neq(fact_kind(&event), FACT_UNKNOWN, "%s", fd__mark__kind__descriptor.values[i].name);
    }
    for (FactKind kind = 0; kind < FACT_KINDS; kind++)
        cr_expect_not(fact_cap_is_full(&(FactCap){0}, kind, 1), "kind %d has no room", kind);
}

Test(table, what_a_newer_agent_sends_is_unknown_and_bounded) {
    Fd__Mark mark = {.kind = (Fd__Mark__Kind)-5};
    Fd__Event newer_mark = event_with(FD__EVENT__FACT_MARK, &mark, 1), newer_fact = event_with(0, NULL, 1);
    cr_expect_eq(fact_kind(&newer_mark), FACT_UNKNOWN);
    FactCap cap = {0};
    cr_expect_eq(admit_many(&cap, newer_fact, 2 * ROOM, 0), ROOM + A_MINUTE);
    fact_cap_clear(&cap);
}

Test(table, a_fault_is_its_process_s_only_if_it_is_from_a_plog) {
    Fd__Fault fault = FD__FAULT__INIT;
    Fd__Event event = event_with(FD__EVENT__FACT_FAULT, &fault, 1);
    event.source = EVENT_STRING(SOURCE_DEVICE_PLOG);
    cr_expect_eq(fact_owner(&event), FACT_OF_PROCESS);
    event.source = EVENT_STRING(SOURCE_CONSOLE);
    cr_expect_eq(fact_owner(&event), FACT_OF_NODE);
}

Test(table, a_port_that_is_up_ends_the_link_fault_and_replaces_the_port_that_was_down) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING("Comp_Network_Custom_01");
    Fd__Event link = event_with(FD__EVENT__FACT_FAULT, &fault, 1);
    Fd__Event down = event_with(FD__EVENT__FACT_PORT, &(Fd__Port){.up = false}, 1);
    Fd__Event up = event_with(FD__EVENT__FACT_PORT, &(Fd__Port){.up = true}, 2);
    g_autofree char *of_link = fact_subject(&link), *of_down = fact_subject(&down), *of_up = fact_subject(&up);
    g_autofree char *ended = fact_ended_subject(&up);
    cr_expect_str_eq(ended, of_link);
    cr_expect_str_eq(of_up, of_down);
    cr_expect_null(fact_ended_subject(&down));
}

Test(cap, a_flood_of_one_kind_costs_no_other_kind_anything) {
    FactCap cap = {0};
    Fd__ErrorLine line = FD__ERROR_LINE__INIT;
    cr_expect_eq(admit_many(&cap, event_with(FD__EVENT__FACT_ERROR, &line, 1), 100 * ROOM, US_PER_S), ROOM + ROOM / 2);
    for (FactKind kind = 0; kind < FACT_KINDS; kind++)
        cr_expect_eq(fact_cap_is_full(&cap, kind, 1), kind == FACT_ERROR_LINE);
    fact_cap_clear(&cap);
}

Test(cap, the_beginning_of_another_failure_is_kept_before_or_after_a_storm) {
    FactCap cap = {0};
    Fd__Wait wait = {.kind = FD__WAIT__KIND__TASK};
    cr_expect_eq(admit_many(&cap, event_with(FD__EVENT__FACT_WAIT, &wait, 5 * MINUTE_US), 3 * ROOM, 1),
                 ROOM + A_MINUTE);
    cr_expect_eq(admit_many(&cap, event_with(FD__EVENT__FACT_WAIT, &wait, 6 * MINUTE_US), 100, 1), A_MINUTE);
    cr_expect_eq(admit_many(&cap, event_with(FD__EVENT__FACT_WAIT, &wait, MINUTE_US), 100, 1), A_MINUTE);
    fact_cap_clear(&cap);
}

Test(cap, a_fault_with_a_new_code_is_kept_after_any_number_of_others) {
    FactCap cap = {0};
    Fd__Fault fault = FD__FAULT__INIT;
    Fd__Event event = event_with(FD__EVENT__FACT_FAULT, &fault, 1);
    cr_expect_eq(admit_many(&cap, event, 3 * ROOM, 2 * MINUTE_US), ROOM + ROOM / 2 + 1);
    fault.code = EVENT_STRING("other");
    cr_expect_eq(admit_many(&cap, event, 5, 0), 1);
    fact_cap_clear(&cap);
}

Test(cap, higher_counts_use_no_room_of_new_events_and_are_bounded_too) {
    FactCap cap = {0};
    Fd__Cqe cqe = FD__CQE__INIT;
    Fd__Event event = event_with(FD__EVENT__FACT_CQE, &cqe, 1);
    event.count = 2;
    cr_expect_eq(admit_many(&cap, event, 2 * ROOM, 0), 2 * ROOM);
    cr_expect_not(fact_cap_is_full(&cap, FACT_CQE, 1));
    cr_expect_lt(admit_many(&cap, event, 40 * ROOM, 0), 20 * ROOM);
    fact_cap_clear(&cap);
}

Test(cap, a_later_stage_admits_all_that_an_earlier_one_did) {
    g_autoptr(GRand) random = g_rand_new_with_seed(14);
    FactCap first = {0}, second = {0};
    unsigned refused = 0, refused_later = 0;
    for (int i = 0; i < 20 * ROOM; i++) {
        g_autofree char *code = g_strdup_printf("%d", g_rand_int_range(random, 0, 1500));
        Fd__Fault fault = {.code = code, .incidental = g_rand_boolean(random)};
        Fd__Event event = event_with(FD__EVENT__FACT_FAULT, &fault, g_rand_int_range(random, 0, 200) * MINUTE_US);
        if (fact_cap_admit(&first, &event))
            refused_later += !fact_cap_admit_any(&second, &event);
        else
            refused++;
    }
    cr_expect_gt(refused, 15 * ROOM);
    cr_expect_eq(refused_later, 0);
    fact_cap_clear(&first);
    fact_cap_clear(&second);
}
