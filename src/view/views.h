/* The views. Each reads a recording and writes text. */
#pragma once

#include "store/reading.h"

void view_replay(struct reading *reading);
void view_report(struct reading *reading);
void view_info(struct reading *reading);
void view_patches(struct reading *reading);
