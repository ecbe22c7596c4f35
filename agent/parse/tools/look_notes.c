#include "agent/parse/tools/look_notes.h"

#include "common/text.h"

enum { LONGEST_REASON_BYTES = 200 };

static void set_note(LookNote *note, LookOutcome outcome, const char *reason) {
    g_free(note->reason);
    *note = (LookNote){outcome, reason ? text_clean(span_of(reason), LONGEST_REASON_BYTES) : NULL};
}

void look_notes_clear(LookNotes *look) {
    for (int device = -1; device < NODE_DEVICES; device++)
        for (LookTopic topic = 0; topic < LOOK_TOPICS; topic++)
            set_note(&look->notes[1 + device][topic], LOOK_UNASKED, NULL);
}

void look_notes_read(LookNotes *look, int device, LookTopic topic) {
    set_note(&look->notes[1 + device][topic], LOOK_READ, NULL);
}

void look_notes_miss(LookNotes *look, int device, LookTopic topic, LookOutcome outcome, const char *reason) {
    LookNote *note = &look->notes[1 + device][topic];
    if (note->outcome != LOOK_READ && outcome > note->outcome)
        set_note(note, outcome, reason);
}

const LookNote *look_notes_get(const LookNotes *look, int device, LookTopic topic) {
    const LookNote *own = &look->notes[1 + device][topic];
    return own->outcome == LOOK_UNASKED ? &look->notes[0][topic] : own;
}
