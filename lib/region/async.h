// Makes the name of a Rust async fn stand for its body.
#pragma once

#include "region/candidate.h"

// Sets `match` to MATCH_NONE for the closures that are no such body, and for the functions that only make its future.
void candidates_choose_async(struct binary *bin, struct candidate *candidates);
// Adds to the array *notes what a reader must know about it, if anything.
void candidate_note_async(const struct candidate *candidate, char ***notes);
