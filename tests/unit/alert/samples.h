// Alerts and sinks for the tests of this folder.
#pragma once

#include "aggregator/alert/sink.h"

// A firing incident as the first release stored it, and but for the last five members as it queued it.
#define SAMPLE_OF_FIRST_RELEASE                                                                                        \
    "{'id':'a','status':'firing','severity':'critical','job':'j','attempt':1,'devices':['n device-1'],"                \
    "'summary':'Bad memory.','action':'drain-node','advice':'Drain it.','verdict':'confirmed','reason':'own-fault',"   \
    "'code':null,'evidence':'ECC','since':null,'places':[{'name':'n device-1','node':'n','device':1}],'revision':1,"   \
    "'opened':'2027-01-15T07:00:00.000000Z','updated':'2027-01-15T07:00:00.000000Z','job_ended':null,"                 \
    "'resolved':null,'resolution':null,'acknowledged':null,'acknowledged_by':null,'job_key':1,'missing':null,"         \
    "'standing':false,'told_revision':1,'told_firing':true}"

// Parses JSON that is written with single quotes.
cJSON *sample_json(const char *format, ...) G_GNUC_PRINTF(1, 2);
Sink *sample_sink(const char *kind, const char *url, GError **error);
// What a chat shows of a post to any of the four.
const char *sample_chat_text(const Post *post);
