// Gives the sites of the regions their breakpoints.
#pragma once

#include "tracee/thread.h"

// Those that have been added to the plans of its files since the last time.
void space_plant_new_sites(struct thread *thread);
