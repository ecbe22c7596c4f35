// Corrects the workers that the folders gave, by who their ranks say they are.
#pragma once

#include "fdctl/offline/input.h"

typedef struct ServerSurvey ServerSurvey;

ServerSurvey *server_survey_new(void);
void server_survey_free(ServerSurvey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ServerSurvey, server_survey_free)

// Takes each event of one reading. Also fills the worker's `ranks`.
void server_survey_note(ServerSurvey *survey, Worker *worker, const Fd__Event *event);

// Merges workers that hold the same processes, splits one that holds several servers, and marks a console that mixes
// their lines. Returns whether anything changed, so that all must be read again.
bool server_survey_correct(const ServerSurvey *survey, Input *input);
