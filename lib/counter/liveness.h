// Finds the hardware events that open and run, but never count. KVM leaves an event so if its filter forbids it.
#pragma once

#include "counter/event.h"

// Tries a group, which is an array of indices of events. Takes the dead out of it, and sets dead[] for them.
void liveness_sift(const struct event_list *list, size_t **group, bool *dead);
// Tries one event, which need not be in the list.
bool liveness_is_dead(const struct event_list *list, const struct event *event);
// Fails if a dead event is required. Otherwise names them all, if there are any, in one more of the array *notes.
MUST_CHECK struct error *liveness_report(const struct event_list *list, const bool *dead, char ***notes);
