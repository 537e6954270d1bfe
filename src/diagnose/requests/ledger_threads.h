/* How flows and locks account for time. */
#pragma once

#include "diagnose/requests/ledger_walk.h"

void ledger_pay_flow(struct walk *walk, struct debt debt);
void ledger_pay_lock(struct walk *walk, struct debt debt);
/* Books the round's time that only samples can speak for. */
void ledger_pay_shares(struct walk *walk);
/* Fills the walk's `faults`. */
void ledger_list_faults(struct walk *walk);
